// Has a function's toString give its text without sites. Programs read parameters from that
// text, compare it, and send it elsewhere to run.
'use strict';

const { Script, isContext } = require('node:vm');
const { locate } = require('./originals.cjs');

const { runInContext } = Script.prototype;
/** @type {{Transpiler: new (options: object) => {transformSync(code: string): string}} | undefined} */
const bun = Reflect.get(globalThis, 'Bun');

/**
 * Replaces one realm's toString. This text also runs in vm contexts, whose own globals may be anything.
 * @param {(text: string) => string} original
 */
function install(original) {
  'use strict';
  const prototype = (() => {}).constructor.prototype;
  const textOf = prototype.call.bind(prototype.toString);
  const own = textOf(prototype.toString);
  const { toString } = {
    toString() {
      return this === toString ? own : original(textOf(this));
    },
  };
  prototype.toString = toString;
}
const installText = String(install);

/** @param {string} text What the runtime has for a function. */
function original(text) {
  try {
    const found = text.includes('$b') && locate(text);
    if (!found) return text;
    const { file, offset, index } = found;
    if (file.undo.functions && !file.code.startsWith(text, offset - index)) return reprinted(text, file, offset);
    return file.restore(text, offset - index).trimEnd(); // an arrow's body may end in a type that is blanked out
  } catch {
    return text; // the program has replaced something that this needs, and the text still runs
  }
}

/** @type {Map<string, string>} */
const reprints = new Map();

/**
 * Bun runs what its transpiler prints. So the function is found by its site, and printed again without any.
 * @param {string} text
 * @param {import('./originals.cjs').File} file
 * @param {number} site
 */
function reprinted(text, file, site) {
  let printed = reprints.get(text);
  if (printed === undefined) {
    const extents = /^class\b(?!\()/.test(text) ? file.undo.classes : file.undo.functions;
    const [start, end] = (extents ?? []).filter(([start, end]) => start < site && site < end).reduce((a, b) => (b[0] > a[0] ? b : a));
    printed = print(file.restore(file.code.slice(start, end), start)) ?? text;
    reprints.set(text, printed);
  }
  return printed;
}

/** A function, an arrow or a class is an expression, and anything else is a method. */
const settings = [
  { before: '_=', after: '', printed: /^_ = ([^]*);\n$/ },
  { before: 'class _{', after: '}', printed: /^class _ \{\n\s*(?:static )?([^]*)\n\}\n$/ },
];

/** @param {string} source A function's, which may be TypeScript or JSX. */
function print(source) {
  // Outside its class a private name is an error.
  const open = source.replace(/#(?=[\p{ID_Start}_$])/gu, '$b$');
  for (const loader of ['ts', 'tsx']) {
    const transpiler = bun && new bun.Transpiler({ loader, target: 'bun', minify: { syntax: true } });
    for (const { before, after, printed } of settings) {
      try {
        const text = printed.exec(transpiler?.transformSync(before + open + after) ?? '')?.[1];
        if (text) return text.replaceAll('$b$', '#');
      } catch {
        // It is of the other kind.
      }
    }
  }
  return undefined;
}

/** @type {WeakSet<object>} */
const realms = new WeakSet();

/**
 * Hides the sites from the code of one realm. A vm context stands for its own.
 * @param {object} realm
 */
function hideSites(realm) {
  try {
    if (realms.has(realm)) return;
    realms.add(realm);
    if (realm === globalThis) install(original);
    else if (isContext(realm)) runInContext.call(new Script(`(${installText})`), realm)(original);
  } catch {
    // Its built-ins are frozen.
  }
}

module.exports = { hideSites };
