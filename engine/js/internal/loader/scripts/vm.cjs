// Catches files that a test runner compiles through node:vm, as Jest and Vitest do.
'use strict';

const vm = require('node:vm');
const notes = require('./notes.cjs');
const { fileOf } = require('./evals.cjs');
const { before, replace } = require('./wrap.cjs');

/** @typedef {import('./prepare.cjs').Prepared} Prepared */
/** @typedef {Record<string, any>} Options */

// What runners put before a file's first line, after its source map was made.
const wrappers = [
  /^\(\{"Object\.<anonymous>":function\([^)\n]*\)\{/, // Jest up to 29
  /^'use strict';async \([^)\n]*\)=>\{\{/, // Vitest
];

/** @param {import('./prepare.cjs').Prepare} prepare */
function hook(prepare) {
  /**
   * Replaces the code in a call's first argument, if the options name a source file.
   * @param {any[]} args
   * @param {number} index Where the options stand.
   */
  function prepareCall(args, index) {
    const code = args[0];
    /** @type {Options | string | undefined} */
    const options = args[index];
    const name = typeof options === 'string' ? options : (options?.filename ?? options?.identifier);
    if (typeof code !== 'string') return undefined;
    const path = fileOf(name, code);
    if (!path) return void notes.stray(typeof name === 'string' ? name : '', () => code);
    const wrapper = wrappers.map((pattern) => pattern.exec(code)?.[0]).find(Boolean) ?? '';
    const prepared = prepare(path, code, 'none', Buffer.byteLength(wrapper));
    if (!prepared) return undefined;
    args[0] = prepared.code;
    // V8 checks only the source's length, so it could take the bytecode of another rewriting.
    if (typeof options === 'object' && options.cachedData) args[index] = { ...options, cachedData: undefined };
    return prepared;
  }

  /** @type {WeakMap<object, Prepared>} */
  const scripts = new WeakMap();
  before(vm.Script.prototype, 'runInThisContext', (_, script) => scripts.get(script)?.runsIn(globalThis));
  /** @type {Prepared | undefined} The code of a runInNewContext, which has yet to make its context. */
  let waiting;
  before(vm.Script.prototype, 'runInContext', (args, script) => {
    runsIn(scripts.get(script) ?? waiting, args[0]);
    waiting = undefined;
  });
  replace(vm, 'Script', {
    construct(target, args, newTarget) {
      const prepared = prepareCall(args, 1);
      const script = Reflect.construct(target, args, newTarget);
      if (prepared) scripts.set(script, prepared);
      return script;
    },
  });
  replace(vm, 'SourceTextModule', {
    construct(target, args, newTarget) {
      runsIn(prepareCall(args, 1), args[1]?.context ?? globalThis);
      return Reflect.construct(target, args, newTarget);
    },
  });
  before(vm, 'compileFunction', (args) => runsIn(prepareCall(args, 2), args[2]?.parsingContext ?? globalThis));
  before(vm, 'runInThisContext', (args) => runsIn(prepareCall(args, 1), globalThis));
  before(vm, 'runInContext', (args) => runsIn(prepareCall(args, 2), args[1]));
  before(vm, 'runInNewContext', (args) => void (waiting = prepareCall(args, 2)));
}

/**
 * @param {Prepared | undefined} prepared
 * @param {unknown} realm What is no object gets Node's own error.
 */
function runsIn(prepared, realm) {
  if (typeof realm === 'object' && realm !== null) prepared?.runsIn(realm);
}

module.exports = { hook };
