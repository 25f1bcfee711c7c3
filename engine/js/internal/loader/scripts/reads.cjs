// Bun shows nobody what eval and Function compile, and to wrap those would change what they do.
// So a script that is read by code which names either of them is taken to have run uncounted.
'use strict';

const fs = require('node:fs');
const { fileURLToPath } = require('node:url');
const notes = require('./notes.cjs');
const { before } = require('./wrap.cjs');

const { readFileSync, realpathSync } = fs;
const script = /^(?!.*\/node_modules\/).*\.[cm]?[jt]sx?$/;
const evaluation = /\beval\b\)?\(|\b(Async)?Function\(/;

/** @type {Record<string, boolean | undefined>} */
const evaluators = Object.create(null);

function hook() {
  for (const [owner, name] of [[fs, 'readFileSync'], [fs, 'readFile'], [fs.promises, 'readFile'], [Reflect.get(globalThis, 'Bun'), 'file']]) {
    before(owner, name, (args) => noteRead(args[0]));
  }
}

/** @param {unknown} file */
function noteRead(file) {
  try {
    const path = file instanceof URL ? fileURLToPath(file) : file;
    if (typeof path === 'string' && script.test(path) && callers().some(evaluates)) notes.uncounted(realpathSync(path));
  } catch {
    // There is no such file, as the program is about to hear.
  }
}

/** Gives the files of the nearest frames. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { stackTraceLimit: 10, prepareStackTrace: /** @type {typeof prepareStackTrace} */ ((_, frames) => frames) });
    const trace = { stack: /** @type {NodeJS.CallSite[]} */ ([]) };
    Error.captureStackTrace(trace);
    return trace.stack.map((frame) => frame.getFileName() ?? '');
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  }
}

/** @param {string} path */
function evaluates(path) {
  if (path[0] !== '/' || path.startsWith(__dirname)) return false;
  return (evaluators[path] ??= fs.existsSync(path) && evaluation.test(readFileSync(path, 'latin1')));
}

module.exports = { hook };
