// A child that is given an environment of its own, or options of its own, gains the variables
// that get it counted. Node and Bun remove them before any of the program's code runs.
'use strict';

const { closeSync, constants, openSync, readFileSync, readSync } = require('node:fs');
const { resolve } = require('node:path');
const { commandsOf } = require('./shell.cjs');

/** @typedef {Record<string, any>} Environment */
/** @typedef {{cwd?: unknown, env: Environment}} Place */

// It names the added variables, with commas between them.
const addedList = 'BRANCHD_ADDED';
/** @type {Record<string, string>} */
const flags = { NODE_OPTIONS: '--require', BUN_OPTIONS: '--preload' };

/** Gives the address of the `branchd run` that this process is under. Package handover describes the mark. */
function findRun() {
  if (process.env.BRANCHD_RUN_JS) return process.env.BRANCHD_RUN_JS;
  try {
    const mark = BigInt(/^Max file locks +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'))?.[1] ?? 0).toString(16);
    return /^62d1.{12}$/.test(mark) ? `branchd-js-${mark}:marked` : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns env with the variables in it, or undefined if it needs none.
 * @param {string} preload
 * @param {string | undefined} run Where counters are handed over.
 * @param {Environment} env
 */
function addVariables(preload, run, env) {
  /** @type {Environment} */
  const added = {};
  // A `branchd run` further in has its own.
  if (env.BRANCHD_RUN_JS && env.BRANCHD_RUN_JS !== run) return undefined;
  if (run && !env.BRANCHD_RUN_JS) added.BRANCHD_RUN_JS = run;
  for (const [name, flag] of Object.entries(flags)) {
    if (env[name] === undefined) added[name] = `${flag}=${preload}`;
    else if (!String(env[name]).includes(preload)) added[name] = `${flag}=${preload} ${env[name]}`;
  }
  if (Object.keys(added).length === 0) return undefined;
  /** @type {Environment} */
  const all = {};
  for (const name in env) all[name] = env[name]; // as the runtime does, inherited ones too
  return { ...all, ...added, [addedList]: Object.keys(added).join() };
}

/** @param {string} preload */
function removeAdded(preload) {
  const names = process.env[addedList]?.split(',') ?? [];
  delete process.env[addedList];
  takeOut(preload, process.env, names);
}

/**
 * Takes our part out of some variables. A shell on the way may have added to them.
 * @param {string} preload
 * @param {Environment} env
 * @param {string[]} names
 */
function takeOut(preload, env, names) {
  for (const name of names) {
    const ours = `${flags[name]}=${preload}`;
    if (name === 'BRANCHD_RUN_JS' || env[name] === ours) delete env[name];
    else if (typeof env[name] === 'string') env[name] = env[name].replace(`${ours} `, '').replace(ours, '');
  }
}

/**
 * Puts the preload into each assignment by which a shell script would drop it, as in `NODE_OPTIONS=… jest`.
 * @param {string} preload It holds no quotes.
 * @param {string} script
 * @param {Place} place
 */
function keepIn(preload, script, place) {
  if (!script.includes('_OPTIONS=')) return script;
  for (const { assignments, program } of commandsOf(script).reverse()) {
    for (const { name, value, at } of assignments.reverse()) {
      if (!Object.hasOwn(flags, name) || value.includes(name) || value.includes(preload)) continue;
      // Options may be cleared for a program that cannot bear them.
      if (/^["']*$/.test(value) && !isRuntime(program, place)) continue;
      script = `${script.slice(0, at)}'${flags[name]}=${preload} '${script.slice(at)}`;
    }
  }
  return script;
}

/**
 * Reports whether a program is Node or Bun, or a script that starts one. Any other would keep the variables.
 * @param {string | undefined} program
 * @param {Place} place
 */
function isRuntime(program, { cwd, env }) {
  if (!program) return false;
  if (program === process.execPath || /(^|\/)(node|nodejs|bunx?)$/.test(program)) return true;
  const folders = program.includes('/') ? [''] : String(env.PATH ?? '/usr/bin:/bin').split(':');
  for (const folder of folders) {
    const text = head(resolve(typeof cwd === 'string' ? cwd : '', folder, program));
    // pnpm and Yarn start a package's programs through shell scripts.
    if (text) return /^#!(.*\b(node|bun)\b|[^]*\bexec +\S*\bnode\b)/.test(text);
  }
  return false;
}

/** @param {string} path */
function head(path) {
  let file;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const bytes = Buffer.alloc(4096);
    return bytes.toString('latin1', 0, readSync(file, bytes, 0, bytes.length, 0));
  } catch {
    return ''; // the runtime says so when it tries to start it
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

module.exports = { findRun, addVariables, removeAdded, takeOut, keepIn, isRuntime };
