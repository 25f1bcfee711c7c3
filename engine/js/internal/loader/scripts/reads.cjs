// Bun shows nobody what eval and Function compile, and to wrap those would change what they do.
// So a script that is read by code which names either of them is taken to have run uncounted.
'use strict';

const fs = require('node:fs');
const { fileURLToPath } = require('node:url');
const notes = require('./notes.cjs');
const { before, callSites } = require('./wrap.cjs');

const { readFileSync, realpathSync } = fs;
const script = /^(?!.*\/node_modules\/).*\.[cm]?[jt]sx?$/;
const evaluation = /\beval\b\)?\(|\b(Async)?Function\(/;

/** @type {Record<string, boolean | undefined>} */
const evaluators = Object.create(null);

/** @param {(path: string) => boolean} isWatched Whether what a file evaluates is seen in another way. */
function hook(isWatched) {
  for (const [owner, name] of [[fs, 'readFileSync'], [fs, 'readFile'], [fs.promises, 'readFile'], [Reflect.get(globalThis, 'Bun'), 'file']]) {
    before(owner, name, (args) => noteRead(args[0], isWatched));
  }
}

/**
 * @param {unknown} file
 * @param {(path: string) => boolean} isWatched
 */
function noteRead(file, isWatched) {
  try {
    const path = file instanceof URL ? fileURLToPath(file) : file;
    if (typeof path !== 'string' || !script.test(path)) return;
    const callers = callSites(10).map((frame) => frame.getFileName() ?? '');
    if (callers.some((caller) => !isWatched(caller) && evaluates(caller))) notes.uncounted(realpathSync(path));
  } catch {
    // There is no such file, as the program is about to hear.
  }
}

/** @param {string} path */
function evaluates(path) {
  if (path[0] !== '/' || path.startsWith(__dirname)) return false;
  return (evaluators[path] ??= fs.existsSync(path) && evaluation.test(readFileSync(path, 'latin1')));
}

module.exports = { hook };
