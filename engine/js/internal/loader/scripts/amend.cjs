// Decides what a child is started with. It gets the preload even if its parent would drop that, unless
// it could not read the file: a runtime refuses to start without its preload.
'use strict';

const { isRuntime, keepIn, addVariables, takeOut } = require('./variables.cjs');
const native = require('./native.cjs');
const { commandsOf } = require('./shell.cjs');

/** @typedef {Record<string, any>} Options */

const userChanger = /(^|\/)(su|sudo|gosu|su-exec|setpriv|runuser|chpst|setuidgid)$/;
const rootChanger = /(^|\/)(s?chroot|bwrap|proot|nsenter|firejail|minijail0|nsjail)$/;
const installer = native.owner(__filename);

/**
 * A preload that was cleared away may have been replaced by another user.
 * @param {string} path
 */
const exists = (path) => installer !== undefined && native.owner(path) === installer;

/**
 * Gives the environment and the shell script that a child is to have in place of its own, if any.
 * @callback Amend
 * @param {{words: unknown[], script: string | undefined, options: Options | undefined, env: Options}} child
 * @returns {{env?: Options, script?: string}}
 */

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {string | undefined} run
 * @param {boolean} withdrawn Whether the preload was taken out of this process's NODE_OPTIONS.
 * @returns {Amend}
 */
function amender(settings, run, withdrawn) {
  const { preload } = settings;
  /** @type {Amend} */
  function amend({ words, script, options, env: given }) {
    if (words[0] === settings.branchd && words[1] === 'js-rewriter') return {};
    const otherUser = typeof options?.uid === 'number' && options.uid !== process.getuid?.();
    const programs = script === undefined ? [String(words[0])] : commandsOf(script).flatMap((command) => command.program ?? []);
    const changers = programs.filter((program) => userChanger.test(program));
    const changesUser = otherUser || changers.length > 0;
    // In a script, one that is not last is a chore, which must not cost the rest its counters.
    const last = programs.at(-1) ?? '';
    const outOfReach = rootChanger.test(last) || (!settings.public && (otherUser || userChanger.test(last)));
    if (outOfReach || !exists(preload)) return { env: without(preload, given) };

    let env = changesUser ? withoutDump(given) : given;
    if (withdrawn && env.NODE_OPTIONS === undefined && String(env.BUN_OPTIONS).includes(preload)) env = { ...env, NODE_OPTIONS: `--require=${preload}` };
    const plain = env === given ? undefined : env;
    const inherited = `${env.NODE_OPTIONS} ${env.BUN_OPTIONS}`.includes(preload);
    // Under --permission it would refuse to start.
    if (!(run || inherited) || /--(experimental-)?permission/.test(`${words} ${env.NODE_OPTIONS}`)) return { env: plain };
    const place = { cwd: options?.cwd, env };
    const added = addVariables(preload, run, env);
    // One that sees our variables anyway loses nothing by keeping those added.
    const takesThem = added && ((inherited && env.NODE_OPTIONS) || programs.some((program) => isRuntime(program, place)));
    return { env: takesThem ? added : plain, script: script && keepIn(preload, script, place) };
  }
  return (child) => {
    try {
      return amend(child);
    } catch {
      return {}; // the program has mocked something, or will be told of its bad arguments
    }
  };
}

/**
 * @param {string} preload
 * @param {Options} env
 */
function without(preload, env) {
  const rest = withoutDump(env);
  takeOut(preload, rest, ['NODE_OPTIONS', 'BUN_OPTIONS']);
  return rest;
}

/**
 * Bun aborts if it cannot write the jitdump that branchd asked for.
 * @param {Options} env
 */
function withoutDump(env) {
  const rest = { ...env };
  if (String(rest.BUN_JSC_jitDumpDirectory).endsWith('/branchd-jitdump')) {
    delete rest.BUN_JSC_useJITDump;
    delete rest.BUN_JSC_jitDumpDirectory;
  }
  return rest;
}

module.exports = { amender, exists, without };
