// Sees that workers get the preload, and that a child which could not read it does not.
'use strict';

const { ChildProcess } = require('node:child_process');
const { existsSync } = require('node:fs');
const { dirname } = require('node:path');
const threads = require('node:worker_threads');
const { before, replace } = require('./wrap.cjs');

/** @param {import('./main.cjs').Settings} settings */
function hook({ preload }) {
  /** @param {(options: Record<string, any>) => object | undefined} amend */
  function amendWorkers(amend) {
    /** @type {ProxyHandler<Function>} */
    const handler = {
      construct(target, args, newTarget) {
        const more = existsSync(preload) ? amend(args[1] ?? {}) : undefined;
        return Reflect.construct(target, more ? [args[0], { ...args[1], ...more }] : args, newTarget);
      },
    };
    replace(threads, 'Worker', handler);
    replace(globalThis, 'Worker', handler);
  }

  if (process.versions.bun) {
    // Bun shows BUN_OPTIONS here, from where each fork would add it once more.
    process.execArgv = process.execArgv.filter((option) => option !== `--preload=${preload}`);
    amendWorkers((options) => ({ preload: [preload].concat(options.preload ?? []) }));
  } else {
    // A worker with an environment of its own takes NODE_OPTIONS from that.
    amendWorkers(({ env }) =>
      typeof env === 'object' && env !== null && !String(env.NODE_OPTIONS).includes(preload)
        ? { env: { ...env, NODE_OPTIONS: `--require=${preload} ${env.NODE_OPTIONS ?? ''}` } }
        : undefined,
    );
  }

  // A runtime refuses to start if its preload is missing, or is private to another user.
  before(ChildProcess.prototype, 'spawn', ([options]) => {
    const otherUser = typeof options?.uid === 'number' && options.uid !== process.getuid?.();
    if (!options || (!otherUser && existsSync(preload))) return;
    if (Array.isArray(options.envPairs)) options.envPairs = without(preload, options.envPairs);
    const bunEnv = Object.getOwnPropertySymbols(options).find((symbol) => symbol.description === 'bunEnv');
    if (bunEnv) {
      const pairs = without(preload, Object.entries(options[bunEnv]).map((entry) => entry.join('=')));
      options[bunEnv] = Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s)));
    }
  });
}

/**
 * @param {string} preload
 * @param {string[]} pairs An environment, as NAME=value.
 */
function without(preload, pairs) {
  // Bun aborts if it cannot write the jitdump that branchd asked for.
  const dumps = pairs.some((pair) => pair.startsWith(`BUN_JSC_jitDumpDirectory=${dirname(dirname(preload))}/`));
  return pairs
    .filter((pair) => !dumps || !/^BUN_JSC_(useJITDump|jitDumpDirectory)=/.test(pair))
    .map((pair) => pair.replace(`--require=${preload}`, '').replace(`--preload=${preload}`, ''));
}

module.exports = { hook };
