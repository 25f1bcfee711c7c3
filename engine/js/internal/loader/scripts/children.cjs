// Sees that workers and children get the preload, and that one which could not read
// it does not: a runtime refuses to start without its preload.
'use strict';

const children = require('node:child_process');
const { existsSync } = require('node:fs');
const { dirname } = require('node:path');
const threads = require('node:worker_threads');
const { canBorrow, giveBack, lend } = require('./loan.cjs');
const { before, replace } = require('./wrap.cjs');

/** @typedef {Record<string, any>} Options */

/** @param {import('./main.cjs').Settings} settings */
function hook({ preload }) {
  hookWorkers(preload);
  hookProcesses(preload, process.env.BRANCHD_RUN_JS);
  giveBack();
}

/** @param {string} preload */
function hookWorkers(preload) {
  /** @param {Options} options */
  function amendForNode({ env = process.env }) {
    // A worker with an environment of its own takes NODE_OPTIONS from that.
    if (typeof env !== 'object' || env === null) return undefined;
    if (!existsSync(preload)) return { env: without(preload, env) };
    if (String(env.NODE_OPTIONS).includes(preload)) return undefined;
    return { env: { ...env, NODE_OPTIONS: `--require=${preload} ${env.NODE_OPTIONS ?? ''}` } };
  }
  /** @param {Options} options */
  const amendForBun = (options) => (existsSync(preload) ? { preload: [preload].concat(options.preload ?? []) } : undefined);

  /** @type {ProxyHandler<Function>} */
  const handler = {
    construct(target, args, newTarget) {
      const more = (process.versions.bun ? amendForBun : amendForNode)(args[1] ?? {});
      return Reflect.construct(target, more ? [args[0], { ...args[1], ...more }] : args, newTarget);
    },
  };
  replace(threads, 'Worker', handler);
  replace(globalThis, 'Worker', handler);
}

/**
 * @param {string} preload
 * @param {string | undefined} run Where counters are handed over, under `branchd run`.
 */
function hookProcesses(preload, run) {
  // Bun shows BUN_OPTIONS here, from where each fork would add it once more.
  if (process.versions.bun) process.execArgv = process.execArgv.filter((option) => option !== `--preload=${preload}`);

  /** @param {Options | undefined} options */
  const cannotRead = (options) => (typeof options?.uid === 'number' && options.uid !== process.getuid?.()) || !existsSync(preload);

  /**
   * Returns the environment to give a child in place of env, if any.
   * @param {unknown[]} command
   * @param {Options | undefined} options
   * @param {Options} env
   */
  function amend(command, options, env) {
    if (cannotRead(options)) return without(preload, env);
    const lent = run ? lend(preload, run, env) : undefined;
    return lent && canBorrow(command, { cwd: options?.cwd, env }) ? lent : undefined;
  }

  // All the asynchronous functions end up here.
  before(children.ChildProcess.prototype, 'spawn', ([options]) => {
    if (!options) return;
    const command = [options.file].concat(Array.isArray(options.args) ? options.args.slice(1) : []);
    if (Array.isArray(options.envPairs)) {
      const env = amend(command, options, Object.fromEntries(options.envPairs.map((/** @type {string} */ pair) => pair.split(/=(.*)/s))));
      if (env) options.envPairs = Object.entries(env).map((entry) => entry.join('='));
    }
    const bunEnv = Object.getOwnPropertySymbols(options).find((symbol) => symbol.description === 'bunEnv');
    if (bunEnv && options[bunEnv]) options[bunEnv] = amend(command, options, options[bunEnv]) ?? options[bunEnv];
  });
  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    before(children, name, (args) => {
      const index = Array.isArray(args[1]) || args[2] ? 2 : 1;
      const env = amend([args[0]].concat(Array.isArray(args[1]) ? args[1] : []), args[index], args[index]?.env ?? process.env);
      if (env) args[index] = { ...args[index], env };
    });
  }
}

/**
 * @param {string} preload
 * @param {Options} env
 */
function without(preload, env) {
  const rest = { ...env };
  for (const name of ['NODE_OPTIONS', 'BUN_OPTIONS']) {
    if (typeof rest[name] === 'string') rest[name] = rest[name].replace(`--require=${preload}`, '').replace(`--preload=${preload}`, '');
  }
  // Bun aborts if it cannot write the jitdump that branchd asked for.
  if (String(rest.BUN_JSC_jitDumpDirectory).startsWith(`${dirname(dirname(preload))}/`)) {
    delete rest.BUN_JSC_useJITDump;
    delete rest.BUN_JSC_jitDumpDirectory;
  }
  return rest;
}

module.exports = { hook };
