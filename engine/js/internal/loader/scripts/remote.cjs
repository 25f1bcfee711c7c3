// Catches modules in a program that has loader hooks of its own, such as tsx's, on a Node
// that runs those in a loader thread. One more hook goes after them, and rewrites there.
// That thread cannot define the program's globals, so each module gains a first import that does.
'use strict';

const Module = require('node:module');
const { fileURLToPath, pathToFileURL } = require('node:url');

const key = 'branchd.remote';

/** @param {import('./prepare.cjs').Prepare & {adopt: (portable: string) => void}} prepare */
function hook(prepare) {
  Object.defineProperty(Module, Symbol.for(key), { value: prepare });
  const { register } = Module;
  if (!register) return;
  function goLast() {
    try {
      register(pathToFileURL(__filename));
    } catch {
      // The files are gone, and the program's hooks work on without ours.
    }
  }
  Reflect.set(Module, 'register', new Proxy(register, {
    apply(target, receiver, args) {
      const result = Reflect.apply(target, receiver, args);
      goLast();
      return result;
    },
  }));
  const options = `${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`;
  const { isMainThread } = require('node:worker_threads');
  if (isMainThread && /--(experimental-)?loader\b/.test(options)) goLast();
}

/** @type {import('node:module').LoadHook} */
async function load(url, context, next) {
  const loaded = await next(url, context);
  const { format, source } = loaded;
  /** @type {import('./prepare.cjs').Prepare | undefined} */
  const prepare = Reflect.get(Module, Symbol.for(key));
  if (!prepare || !url.startsWith('file:') || !source || !format?.startsWith('module')) return loaded;
  const text = () => (typeof source === 'string' ? source : new TextDecoder('utf-8', { ignoreBOM: true }).decode(source));
  const prepared = prepare(fileURLToPath(url), text, format === 'module' ? 'none' : 'erasable');
  if (!prepared) return loaded;
  const adopt = `import m from'node:module';m[Symbol.for('${key}')]?.adopt('${prepared.portable()}')`;
  const first = `import"data:text/javascript,${encodeURIComponent(adopt)}";`;
  return { ...loaded, source: prepared.code.replace(/^\uFEFF?(#!.*\r?\n)?/, (start) => start + first) };
}

module.exports = { hook, load };
