// Turns code that is about to be compiled into the same code with counters.
'use strict';

const native = require('./native.cjs');
const { Rewriter, digest } = require('./rewriter.cjs');

/**
 * What the runtime will do with TypeScript and JSX in the code.
 * @typedef {'none' | 'erasable' | 'all'} Types
 */

/**
 * @typedef {object} Prepared
 * @property {string} code
 * @property {(realm: object) => void} runsIn Must be told each global object before the code runs there.
 * @property {() => string} portable What another thread must adopt instead, if the code runs there.
 */

/**
 * Gives undefined for code that is to run unchanged. It never throws.
 * @callback Prepare
 * @param {string} path
 * @param {string | (() => string)} code
 * @param {Types} types
 * @param {number} [prefix] The length of a test runner's wrapper before the code.
 * @returns {Prepared | undefined}
 */

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {InstanceType<typeof import('./counters.cjs').Counters>} counters
 * @returns {Prepare & {adopt: (portable: string) => void}}
 */
function preparer(settings, counters) {
  const rewriter = new Rewriter(settings);
  const foreign = new RegExp(settings.foreign);
  /** @type {Map<string, string>} The global of what each path was last made into. */
  const globals = new Map();

  /**
   * @param {string} path
   * @param {string} reason
   */
  function skip(path, reason) {
    if (foreign.test(path)) return;
    const text = `${path}\0${reason}`;
    native.skip(Buffer.from(digest(text), 'hex'), Buffer.from(text));
  }

  /** @type {Prepare} */
  function prepare(path, source, types, prefix = 0) {
    if (!path.startsWith('/') || path.startsWith(__dirname) || foreign.test(path)) return undefined;
    try {
      const code = typeof source === 'string' ? source : source();
      // Code can pass two of the hooks on its way to the compiler.
      const last = globals.get(path);
      if (last && code.includes(last)) return undefined;

      const entry = rewriter.rewrite(path, code, types, prefix);
      for (const { Name, Reason } of entry.skipped) skip(Name, Reason);
      if (entry.code === undefined) return undefined;
      if (entry.count === 0) return { code: entry.code, runsIn() {}, portable: () => '' };
      const unit = counters.claim(entry.global, entry.table, entry.count);
      globals.set(path, entry.global);
      return {
        code: entry.code, // without its global it counts nothing, and runs all the same
        runsIn(realm) {
          if (unit) counters.admit(unit, realm);
        },
        portable: () => `${entry.global} ${entry.table.toString('base64url')} ${entry.count}`,
      };
    } catch (error) {
      try {
        skip(path, error instanceof Error ? error.message : 'its loader failed');
      } catch {
        // The stack is full, and the program will hear of that by itself.
      }
      return undefined;
    }
  }

  /** @param {string} portable */
  function adopt(portable) {
    const [global, table, count] = portable.split(' ');
    const unit = portable && counters.claim(global, Buffer.from(table, 'base64url'), Number(count));
    if (unit) counters.admit(unit, globalThis);
  }
  return Object.assign(prepare, { adopt });
}

/**
 * Prepares code for this thread's own realm.
 * @param {Prepare} prepare
 * @param {Parameters<Prepare>} args
 */
function prepareHere(prepare, ...args) {
  const prepared = prepare(...args);
  prepared?.runsIn(globalThis);
  return prepared?.code;
}

module.exports = { preparer, prepareHere };
