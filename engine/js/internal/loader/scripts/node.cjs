// Catches modules on their way into Node's compiler.
'use strict';

const fs = require('node:fs');
const Module = require('node:module');
const { fileURLToPath } = require('node:url');
const { isMainThread, parentPort } = require('node:worker_threads');
const notes = require('./notes.cjs');
const { prepareHere } = require('./prepare.cjs');
const { apply, decode, encode, endsWith, startsWith } = require('./pristine.cjs');
const { callSites, replace } = require('./wrap.cjs');

/** @typedef {import('./prepare.cjs').Prepare} Prepare */

const inLoaderThread = !isMainThread && !parentPort;

/** @param {unknown} format */
const typesOf = (format) => (typeof format === 'string' && endsWith(format, 'typescript') ? 'erasable' : 'none');

/** @param {ReturnType<typeof import('./prepare.cjs').preparer>} prepare */
function hook(prepare) {
  hookCommonJS(prepare);
  const [major, minor] = process.versions.node.split('.').map(Number);
  // In earlier releases, the mere presence of such a hook takes require.cache from
  // imported CommonJS, or breaks the hooks of module.register.
  if (major >= 26 || (major === 25 && minor >= 9) || (major === 24 && minor >= 24)) {
    hookModules(prepare, true);
  } else {
    hookModules(prepare, false);
    require('./remote.cjs').hook(prepare);
    if (!inLoaderThread) hookModuleReads(prepare);
  }
}

/**
 * This comes after every transpiler's hook, and after Node has read the file's exports from its text.
 * @param {Prepare} prepare
 */
function hookCommonJS(prepare) {
  const prototype = /** @type {{_compile: (...args: unknown[]) => unknown}} */ (/** @type {unknown} */ (Module.prototype));
  const compile = prototype._compile;
  prototype._compile = function _compile(...args) {
    const { 0: code, 1: path, 2: format } = args;
    if (typeof code === 'string' && typeof path === 'string') args[0] = prepareHere(prepare, path, code, typesOf(format)) ?? code;
    return apply(compile, this, args);
  };
}

/**
 * The latest hook has the last word, and need not ask those before it. So ours moves behind each of the program's.
 * @param {Prepare} prepare
 * @param {boolean} atOnce Whether to add it even if the program has none.
 */
function hookModules(prepare, atOnce) {
  /** @type {import('node:module').LoadHookSync} */
  function load(url, context, next) {
    const loaded = next(url, context);
    const { format, source } = loaded;
    if (!startsWith(url, 'file:') || !source || !format) return loaded;
    // Node compiles this without _compile, if a hook gave the source.
    if (startsWith(format, 'commonjs')) notes.entered(fileURLToPath(url));
    if (!startsWith(format, 'module')) return loaded;
    const code = prepareHere(prepare, fileURLToPath(url), () => (typeof source === 'string' ? source : decode(source)), typesOf(format));
    return code === undefined ? loaded : { ...loaded, source: code };
  }

  const { registerHooks } = Module;
  let ours = atOnce ? registerHooks({ load }) : undefined;
  replace(Module, 'registerHooks', {
    apply(target, receiver, args) {
      const theirs = apply(target, receiver, args);
      if (args[0].load) {
        ours?.deregister();
        ours = registerHooks({ load });
      }
      return theirs;
    },
  });
}

/**
 * Node's older hooks run in a thread of their own, which is slow to start and misses
 * what require() imports. So the two functions with which its loader reads modules are wrapped.
 * @param {Prepare} prepare
 */
function hookModuleReads(prepare) {
  /**
   * @param {URL} url
   * @param {Buffer} content
   */
  function prepared(url, content) {
    const path = fileURLToPath(url);
    if (/\.(json|wasm|node)$/.test(path)) return content;
    const code = prepareHere(prepare, path, () => decode(content), process.features.typescript ? 'erasable' : 'none');
    return code === undefined ? content : encode(code);
  }

  const { readFileSync, promises } = fs;
  const { readFile } = promises;
  /** @param {Parameters<typeof readFile>} args */
  function readModule(...args) {
    const content = readFile(...args);
    return calledByLoader(args, readModule) ? content.then((data) => prepared(args[0], /** @type {Buffer} */ (data))) : content;
  }
  /** @param {Parameters<typeof readFileSync>} args */
  function readModuleSync(...args) {
    const content = readFileSync(...args);
    return calledByLoader(args, readModuleSync) ? prepared(args[0], /** @type {Buffer} */ (content)) : content;
  }
  Object.assign(promises, { readFile: passFor(readFile, readModule) });
  Object.assign(fs, { readFileSync: passFor(readFileSync, readModuleSync) });
}

/**
 * @param {Function} original
 * @param {Function} wrapper
 */
function passFor(original, wrapper) {
  return Object.defineProperties(wrapper, { name: { value: original.name }, length: { value: original.length } });
}

/**
 * @template {unknown[]} T
 * @param {T} args
 * @param {Function} callee
 * @returns {args is T & [URL]}
 */
function calledByLoader(args, callee) {
  if (args.length !== 1 || !(args[0] instanceof URL)) return false;
  // The program may have wrapped these functions in turn.
  return callSites(4, callee).some((site) => site.getFileName() === 'node:internal/modules/esm/load');
}

module.exports = { hook };
