// Gives each rewritten file its counters, in every realm that runs it. The addon switches them.
'use strict';

const { Script, isContext } = require('node:vm');
const native = require('./native.cjs');
const { encode, slice } = require('./pristine.cjs');

const inlining = process.versions.bun ? undefined : require('./inlining.cjs');
const { Float64Array } = globalThis;
const { runInContext } = Script.prototype;

/**
 * @typedef {object} Unit
 * @property {string} global The name by which its sites know it.
 * @property {Float64Array} values Doubles count exactly up to 2^53, and cost no more than 32 bits do.
 * @property {WeakSet<object>} realms
 */

/**
 * Makes what a file's sites use. Package rewrite has their two forms. The engines
 * inline the function, and stacks hide it by its name. This text also runs in vm contexts.
 * @param {Float64Array} values
 */
function counting(values) {
  /** @param {number} counter */
  function _branchd_count(counter) {
    values[counter]++;
  }
  _branchd_count.n = values;
  return _branchd_count;
}
const countingText = String(counting);

/** The counters of one thread. */
class Counters {
  /** @type {Map<string, Unit>} */
  #units = new Map();

  /** @param {string} [run] The address of `branchd run`, under which counters start on. */
  constructor(run = '') {
    const onNode = !process.versions.bun;
    const wholeProgram = onNode && ['enable_lto', 'enable_thin_lto'].some((name) => String(Reflect.get(process.config.variables, name)) === 'true');
    if (!native.join(Buffer.from(run), Number(wholeProgram))) {
      throw new Error('it cannot have shared memory or a thread: check its seccomp policy and limits');
    }
    if (onNode) require('./stack.cjs').hook();
    inlining?.hook();
  }

  /**
   * Gives undefined if the shared memory is full.
   * @param {string} global
   * @param {Buffer} table
   * @param {number} count
   */
  claim(global, table, count) {
    let unit = this.#units.get(global);
    if (!unit) {
      const memory = native.claim(encode(slice(global, 2), 'hex'), table, count);
      if (!memory) return undefined;
      inlining?.allowForSites();
      unit = { global, values: new Float64Array(memory), realms: new WeakSet() };
      this.#units.set(global, unit);
    }
    return unit;
  }

  /**
   * Makes a unit count where this is the global object. A vm context stands for its own.
   * @param {Unit} unit
   * @param {object} realm
   */
  admit(unit, realm) {
    if (unit.realms.has(realm)) return;
    if (realm === globalThis) {
      native.define([unit.global, counting(unit.values)]);
    } else if (isContext(realm)) {
      // A context's globals are looked up through Node's C++, which is many times slower than
      // counting. So there the counters are a lexical variable, and always on.
      // The function is made there, since V8 inlines none from another context.
      const script = new Script(`let ${unit.global}; (values) => ${unit.global} = (${countingText})(values)`);
      const value = runInContext.call(script, realm)(unit.values);
      Reflect.defineProperty(realm, unit.global, { value, configurable: true }); // for sites inside `with`
    }
    unit.realms.add(realm);
  }
}

module.exports = { Counters };
