// Catches each start of a worker or a child, so that it is counted too.
'use strict';

const children = require('node:child_process');
const threads = require('node:worker_threads');
const { amender, exists, without } = require('./amend.cjs');
const { removeAdded } = require('./variables.cjs');
const notes = require('./notes.cjs');
const { makeWayForDotenv } = require('./options.cjs');
const { scriptIndex } = require('./shell.cjs');
const { before, replace } = require('./wrap.cjs');

/** @typedef {Record<string, any>} Options */
/** @typedef {import('./amend.cjs').Amend} Amend */

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {string | undefined} run Where counters are handed over, under `branchd run`.
 */
function hook(settings, run) {
  hookWorkers(settings.preload);
  removeAdded(settings.preload);
  const amend = amender(settings, run, makeWayForDotenv(settings.preload));
  hookProcesses(settings.preload, amend);
  if (process.versions.bun) hookBun(settings.preload, amend);
}

/**
 * Gives a copy of a command in which any shell script is amended, and the environment for it, if any.
 * @param {Amend} amend
 * @param {unknown[]} words The file and its arguments.
 * @param {Options | undefined} options
 * @param {Options} env
 */
function amendCommand(amend, words, options, env) {
  const index = scriptIndex(words);
  const amended = amend({ words, script: index < 0 ? undefined : String(words[index]), options, env });
  return { env: amended.env, words: words.map((word, i) => (i === index ? (amended.script ?? word) : word)) };
}

/**
 * @param {string} preload
 * @param {Amend} amend
 */
function hookProcesses(preload, amend) {
  /** @type {WeakSet<object>} Children that may be killed before they reach the preload. */
  const preloaded = new WeakSet();
  before(children.ChildProcess.prototype, 'kill', (_, child) => preloaded.has(child) && notes.idle(child.pid));
  // All the asynchronous functions end up here.
  before(children.ChildProcess.prototype, 'spawn', ([options], child) => {
    if (!Array.isArray(options?.args)) return;
    const bunEnv = Object.getOwnPropertySymbols(options).find((symbol) => symbol.description === 'bunEnv');
    const given = (bunEnv && options[bunEnv]) ?? (Array.isArray(options.envPairs) && Object.fromEntries(options.envPairs.map((/** @type {string} */ pair) => pair.split(/=(.*)/s))));
    if (!given) return;
    const { env, words } = amendCommand(amend, [options.file, ...options.args.slice(1)], options, given);
    options.args = [options.args[0], ...words.slice(1)];
    if (options.file === process.execPath && String((env ?? given).NODE_OPTIONS).includes(preload)) preloaded.add(child);
    if (env && bunEnv) options[bunEnv] = env;
    if (env && options.envPairs) options.envPairs = Object.entries(env).map((entry) => entry.join('='));
  });
  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    before(children, name, (args) => {
      const index = Array.isArray(args[1]) || args[2] ? 2 : 1;
      const [options, rest] = [args[index], Array.isArray(args[1]) ? args[1] : []];
      if (typeof args[0] !== 'string') return;
      const inShell = name === 'execSync' || options?.shell;
      const { env, words } = amendCommand(amend, inShell ? ['sh', '-c', args[0], ...rest] : [args[0], ...rest], options, options?.env ?? process.env);
      if (inShell) args[0] = words[2];
      else if (rest.length > 0) args[1] = words.slice(1);
      if (env) args[index] = { ...options, env };
    });
  }
}

/**
 * @param {string} preload
 * @param {Amend} amend
 */
function hookBun(preload, amend) {
  // Bun shows BUN_OPTIONS here, from where each fork would add it once more.
  process.execArgv = process.execArgv.filter((option) => option !== `--preload=${preload}`);
  // These pass on the environment that the process began with, whatever has become of process.env.
  const initial = { ...process.env };
  for (const name of ['spawn', 'spawnSync']) {
    before(Reflect.get(globalThis, 'Bun'), name, (args) => {
      const [command, options] = Array.isArray(args[0]) ? args : [args[0]?.cmd, args[0]];
      if (!Array.isArray(command)) return;
      const { env, words } = amendCommand(amend, command, options, options?.env ?? initial);
      const more = env && { env };
      if (Array.isArray(args[0])) args.splice(0, 2, words, more ? { ...options, ...more } : options);
      else if (more || words.some((word, i) => word !== command[i])) args[0] = { ...options, ...more, cmd: words };
    });
  }
}

/** @param {string} preload */
function hookWorkers(preload) {
  /** @param {Options} options */
  function amendForNode({ env }) {
    // A worker with an environment of its own takes NODE_OPTIONS from that.
    if (env === null || typeof env === 'symbol') return undefined;
    if (!exists(preload)) return { env: without(preload, env ?? process.env) };
    return typeof env === 'object' && !String(env.NODE_OPTIONS).includes(preload) ? { env: { ...env, NODE_OPTIONS: withPreload(env) } } : undefined;
  }
  /** @param {Options} env */
  const withPreload = (env) => `--require=${preload} ${env.NODE_OPTIONS ?? ''}`;

  /**
   * Any other worker takes the process's variable. And Node refuses an option of the whole
   * process, such as --title, in a worker's variable that differs from the process's.
   * @param {() => object} start
   */
  function whilePreloading(start) {
    const { NODE_OPTIONS: own } = process.env;
    if (process.versions.bun || own?.includes(preload) || !exists(preload)) return start();
    process.env.NODE_OPTIONS = withPreload(process.env);
    try {
      return start();
    } finally {
      if (own === undefined) delete process.env.NODE_OPTIONS;
      else process.env.NODE_OPTIONS = own;
    }
  }
  /** @param {Options} options */
  const amendForBun = (options) => (exists(preload) ? { preload: [preload].concat(options.preload ?? []) } : undefined);

  /** @type {ProxyHandler<Function>} */
  const handler = {
    construct(target, args, newTarget) {
      if (args[1]?.eval && typeof args[0] === 'string') notes.stray('', () => args[0]);
      const more = (process.versions.bun ? amendForBun : amendForNode)(args[1] ?? {});
      return whilePreloading(() => Reflect.construct(target, more ? [args[0], { ...args[1], ...more }] : args, newTarget));
    },
  };
  replace(threads, 'Worker', handler);
  replace(globalThis, 'Worker', handler);
}

module.exports = { hook };
