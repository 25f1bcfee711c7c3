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

function hook() {
  for (const [owner, name] of [[fs, 'readFileSync'], [fs, 'readFile'], [fs.promises, 'readFile'], [Reflect.get(globalThis, 'Bun'), 'file']]) {
    before(owner, name, (args) => noteRead(args[0]));
  }
}

/** @param {unknown} file */
function noteRead(file) {
  try {
    const path = file instanceof URL ? fileURLToPath(file) : file;
    if (typeof path === 'string' && script.test(path) && callSites(10).some(evaluates)) notes.uncounted(realpathSync(path));
  } catch {
    // There is no such file, as the program is about to hear.
  }
}

/** @param {NodeJS.CallSite} frame */
function evaluates(frame) {
  const path = frame.getFileName() ?? '';
  if (path[0] !== '/' || path.startsWith(__dirname)) return false;
  return (evaluators[path] ??= fs.existsSync(path) && evaluation.test(readFileSync(path, 'latin1')));
}

module.exports = { hook };
