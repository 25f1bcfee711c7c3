// Turns code that is about to be compiled into the same code with counters.
'use strict';

const notes = require('./notes.cjs');
const { adoptOriginal, keepOriginal, portableOriginal } = require('./originals.cjs');
const { includes, matches, startsWith } = require('./pristine.cjs');
const { hookAssert } = require('./quotes.cjs');
const { Rewriter } = require('./rewriter.cjs');
const { hideSites } = require('./tostring.cjs');

// Tools keep what they have built from the project's files in such folders.
const built = /\/node_modules\/\.(?!(?:pnpm|bun|store|bin)\/)/;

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
  /** @type {Record<string, string>} The global of what each path was last made into. */
  const globals = Object.create(null);

  /** @type {Prepare} */
  function prepare(path, source, types, prefix = 0) {
    const text = () => (typeof source === 'string' ? source : source());
    try {
      if (startsWith(path, __dirname)) return undefined;
      if (path[0] !== '/' || matches(foreign, path)) {
        if (path[0] !== '/' || matches(built, path)) notes.stray(path, text);
        return undefined;
      }
      const code = text();
      // Code can pass two of the hooks on its way to the compiler.
      if (globals[path] && includes(code, globals[path])) return undefined;

      const entry = rewriter.rewrite(path, code, types, prefix);
      for (let i = 0; i < entry.skipped.length; i++) notes.skipped(entry.skipped[i].Name, entry.skipped[i].Reason);
      for (let i = 0; i < entry.uncounted.length; i++) notes.uncounted(entry.uncounted[i]);
      if (entry.code === undefined) {
        // A file that is not chosen may be a bundle of some that are.
        if (!includes(path, '/node_modules/') || matches(built, path)) notes.stray('', text);
        return undefined;
      }
      if (entry.count === 0) return { code: entry.code, runsIn() {}, portable: () => '' };
      const unit = counters.claim(entry.global, entry.table, entry.count);
      if (!unit) notes.incomplete();
      globals[path] = entry.global;
      keepOriginal(path, entry.global, entry.code, entry.undo);
      hookAssert(code);
      return {
        code: entry.code, // without its global it counts nothing, and runs all the same
        runsIn(realm) {
          try {
            if (unit) counters.admit(unit, realm);
            hideSites(realm);
          } catch {
            notes.uncounted(path);
          }
        },
        portable: () => `${entry.global} ${entry.table.toString('base64url')} ${entry.count} ${portableOriginal(entry.global)}`,
      };
    } catch (error) {
      try {
        notes.uncounted(path);
        notes.skipped(path, error instanceof Error ? error.message : 'its loader failed');
      } catch {
        // The stack is full, and the program will hear of that by itself.
      }
      return undefined;
    }
  }

  /** @param {string} portable */
  function adopt(portable) {
    const [global, table, count, original] = portable.split(' ');
    const unit = portable && counters.claim(global, Buffer.from(table, 'base64url'), Number(count));
    if (unit) counters.admit(unit, globalThis);
    adoptOriginal(global, original);
  }
  return Object.assign(prepare, { adopt });
}

/**
 * Prepares code for this thread's own realm.
 * @param {Prepare} prepare
 * @param {Parameters<Prepare>} args
 */
function prepareHere(prepare, ...args) {
  const prepared = prepare(args[0], args[1], args[2], args[3]);
  prepared?.runsIn(globalThis);
  return prepared?.code;
}

module.exports = { preparer, prepareHere };
