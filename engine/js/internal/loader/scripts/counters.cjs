// Gives each rewritten file its counters, in every realm that runs it. The addon switches them.
'use strict';

const { isProxy } = require('node:util').types;
const native = require('./native.cjs');

const { Float64Array } = globalThis;

/**
 * @typedef {object} Unit
 * @property {string} global The name by which its sites know it.
 * @property {Float64Array} values Doubles count exactly up to 2^53, and cost no more than 32 bits do.
 * @property {WeakSet<object>} realms
 */

/** The counters of one thread. */
class Counters {
  /** @type {Map<string, Unit>} */
  #units = new Map();

  /** Joins this thread. Under `branchd run` its counters start on. */
  constructor() {
    if (!native.join(Buffer.from(process.env.BRANCHD_RUN_JS ?? ''))) {
      throw new Error('it cannot have shared memory or a thread: check its seccomp policy and limits');
    }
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
      const memory = native.claim(Buffer.from(global.slice(2), 'hex'), table, count);
      if (!memory) return undefined;
      unit = { global, values: new Float64Array(memory), realms: new WeakSet() };
      this.#units.set(global, unit);
    }
    return unit;
  }

  /**
   * Makes a unit count where this is the global object. If it cannot, the process's counts are marked partial.
   * @param {Unit} unit
   * @param {object} realm
   */
  admit(unit, realm) {
    if (unit.realms.has(realm)) return;
    unit.realms.add(realm);
    // A proxy would run JavaScript in the middle of a switch, so it is refused as a frozen object is.
    native.admit(isProxy(realm) ? Object.freeze({}) : realm, [unit.global], unit.values);
  }
}

module.exports = { Counters };
