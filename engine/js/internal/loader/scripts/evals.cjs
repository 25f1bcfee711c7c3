// Under `branchd run`, catches files that a loader such as Vite's runs through eval or a Function constructor.
'use strict';

const { fileURLToPath } = require('node:url');
const native = require('./native.cjs');
const notes = require('./notes.cjs');
const { prepareHere } = require('./prepare.cjs');
const { includes, matches, startsWith } = require('./pristine.cjs');

const script = /\.[cm]?[jt]sx?$/;
const tail = '\n})';
const mapComment = '//# sourceMappingURL=';

/**
 * Gives the source file that some code is named for, if any.
 * @param {unknown} name
 * @param {string} code
 */
function fileOf(name, code) {
  if (typeof name !== 'string') return undefined;
  try {
    // With a query it may be anything that was made of the file, such as its text in a string.
    if (includes(name, '?') && !includes(code, mapComment)) return undefined;
    const path = startsWith(name, 'file:///') ? fileURLToPath(name) : includes(name, '?') ? name.slice(0, name.indexOf('?')) : name;
    return matches(script, path) ? path : undefined;
  } catch {
    return undefined;
  }
}

/** @param {import('./prepare.cjs').Prepare} prepare */
function hook(prepare) {
  /**
   * Only a source map says that the text is a file's, and where. Other text is not counted.
   * @param {string} code
   * @param {object} global
   */
  function watch(code, global) {
    const name = includes(code, '//# sourceURL=') ? /^\/\/# sourceURL=(\S+)/m.exec(code.slice(code.lastIndexOf('//# sourceURL=')))?.[1] : undefined;
    const path = global === globalThis && includes(code, mapComment) ? fileOf(name, code) : undefined;
    if (!path) return void notes.stray(name ?? '', () => code);
    const head = /^\((async )?function\*? anonymous\([^]*?\n\) \{\n/.exec(code)?.[0];
    if (!head) return prepareHere(prepare, unescaped(path), code, 'none');
    // A constructor's text must stay one function, with the head that it has. The map counts that head's lines.
    const lines = head.replace(/[^\n]/g, '');
    const body = prepareHere(prepare, unescaped(path), lines + code.slice(head.length, -tail.length), 'none');
    return body && head + body.replace(lines, '') + tail;
  }
  if (!process.versions.bun) return void native.watchEvals(watch);
  const watchesVite = watchVite(watch);
  require('./reads.cjs').hook((path) => watchesVite() && includes(path, '/vite/dist/node/'));
}

/**
 * A sourceURL can hold no spaces.
 * @param {string} path
 */
function unescaped(path) {
  return path.replace(/(%[0-9A-F]{2})+/g, decodeURIComponent);
}

/**
 * Bun shows nobody what it evaluates. So once Vite's module runner loads, the constructor that it uses is wrapped.
 * @param {(code: string, global: object) => string | undefined} watch
 * @returns {() => boolean} Whether that has happened.
 */
function watchVite(watch) {
  const { prototype } = async function () {}.constructor;
  const constructor = new Proxy(prototype.constructor, {
    construct(target, args, newTarget) {
      const head = `(async function anonymous(${args.slice(0, -1)}\n) {\n`;
      const code = watch(head + args.at(-1) + tail, globalThis);
      if (code) args[args.length - 1] = code.slice(head.length, -tail.length);
      return Reflect.construct(target, args, newTarget);
    },
  });
  require('./bun.cjs').onLoad(/\/vite\/dist\/node\/(module-runner|runtime)\.js$/, () => {
    Reflect.defineProperty(prototype, 'constructor', { value: constructor });
    return undefined;
  });
  return () => prototype.constructor === constructor;
}

module.exports = { hook, fileOf };
