// Under `branchd run`, a Node or Bun child that is given an environment of its own is lent
// the variables that get it counted. It gives them back before any of its code runs.
'use strict';

const { closeSync, constants, openSync, readSync } = require('node:fs');
const { resolve } = require('node:path');

/** @typedef {Record<string, any>} Environment */

// It holds what the lent variables were before, as JSON.
const receipt = 'BRANCHD_LENT';
const runtime = /^["']?(\S*\/)?(node|nodejs|bun)["']?(\s|$)/;

/**
 * Returns env with the variables in it, or undefined if it needs none.
 * @param {string} preload
 * @param {string} run Where counters are handed over.
 * @param {Environment} env
 */
function lend(preload, run, env) {
  /** @type {Environment} */
  const lent = {};
  // A `branchd run` further in has its own.
  if (!env.BRANCHD_RUN_JS) lent.BRANCHD_RUN_JS = run;
  else if (env.BRANCHD_RUN_JS !== run) return undefined;
  for (const [name, option] of [['NODE_OPTIONS', '--require'], ['BUN_OPTIONS', '--preload']]) {
    const theirs = String(env[name] ?? '');
    if (!theirs.includes(preload)) lent[name] = `${option}=${preload} ${theirs}`.trim();
  }
  const before = Object.keys(lent).map((name) => [name, env[name] ?? null]);
  if (before.length === 0) return undefined;
  /** @type {Environment} */
  const all = {};
  for (const name in env) all[name] = env[name]; // as the runtime does, inherited ones too
  return { ...all, ...lent, [receipt]: JSON.stringify(before) };
}

function giveBack() {
  const before = process.env[receipt];
  if (!before) return;
  delete process.env[receipt];
  for (const [name, value] of JSON.parse(before)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

/**
 * Reports whether a child will be a runtime that can load the preload. Any other would keep the loan.
 * @param {unknown[]} command The file or a shell's command, and the arguments.
 * @param {{cwd?: unknown, env: Environment}} options
 */
function canBorrow(command, { cwd, env }) {
  const words = command.map(String);
  // It would refuse to start.
  if (/--(experimental-)?permission/.test(`${words} ${env.NODE_OPTIONS}`)) return false;
  const file = /(^|\/)(ba|da)?sh$/.test(words[0]) && words[1] === '-c' ? String(words[2]) : words[0];
  if (file === process.execPath || runtime.test(file)) return true;
  return file.includes('/') && /^#!.*\b(node|bun)\b/.test(head(resolve(typeof cwd === 'string' ? cwd : '', file)));
}

/** @param {string} path */
function head(path) {
  let file;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const bytes = Buffer.alloc(128);
    return bytes.toString('latin1', 0, readSync(file, bytes, 0, bytes.length, 0));
  } catch {
    return ''; // the runtime says so when it tries to start it
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

module.exports = { lend, giveBack, canBorrow };
