// Has a function's toString give its text without sites. Programs read parameters from that
// text, compare it, and send it elsewhere to run.
'use strict';

const { Script, isContext } = require('node:vm');
const { locate } = require('./originals.cjs');

const { runInContext } = Script.prototype;
const onBun = process.versions.bun ? require('./reprint.cjs') : undefined;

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
    if (onBun && !file.code.startsWith(text, offset - index)) return onBun.reprinted(text, file, offset);
    return file.restore(text, offset - index).trimEnd(); // an arrow's body may end in a type that is blanked out
  } catch {
    return text; // the program has replaced something that this needs, and the text still runs
  }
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
