// Has node:assert quote a failed call as it was written. Node finds the call by its column,
// in the file on disk or, in later releases, in the code that V8 has.
'use strict';

const { Script } = require('node:vm');
const { fileNamed } = require('./originals.cjs');
const { includes } = require('./pristine.cjs');
const { callSites } = require('./wrap.cjs');

const { defineProperty } = Reflect;
const { runInThisContext } = Script.prototype;
const lead = 'The expression evaluated to a falsy value:\n\n  ';

/** Bun's assert quotes nothing. */
let wanted = !process.versions.bun;

/** @param {string} code About to run. Loading node:assert takes time, so it waits for a file that may use it. */
function hookAssert(code) {
  if (!wanted || !includes(code, 'assert')) return;
  wanted = false;
  try {
    hookErrors(require('node:assert'));
  } catch {
    // The program has put a mock in its place.
  }
}

/**
 * An AssertionError sets generatedMessage once it has its message, and before it makes its stack of that.
 * @param {typeof import('node:assert')} assert
 */
function hookErrors(assert) {
  const { ok } = assert;
  /**
   * @this {Error}
   * @param {unknown} value
   */
  function set(value) {
    defineProperty(this, 'generatedMessage', { value, writable: true, enumerable: true, configurable: true });
    try {
      // Where Node finds no call, it compares the value with true.
      const call = (this.message.startsWith(lead) || this.message.endsWith(' == true')) && failedCall(set);
      if (call) this.message = requote(this.message, call, ok);
    } catch {
      // Node's own message stays.
    }
  }
  defineProperty(assert.AssertionError.prototype, 'generatedMessage', { set, configurable: true });
}

/**
 * Gives the frame that called assert.ok, if that is what failed.
 * @param {Function} callee
 */
function failedCall(callee) {
  const frames = callSites(6, callee);
  const inner = frames.findIndex((frame) => frame.getFunctionName() === 'innerOk');
  return inner < 0 ? undefined : frames[inner + 2];
}

/**
 * @param {string} message
 * @param {NodeJS.CallSite} call
 * @param {Function} ok
 */
function requote(message, call, ok) {
  const name = call.getFileName() ?? '';
  const file = fileNamed(name);
  if (!file?.code) return message;
  const number = Number(call.getLineNumber());
  const { start, text } = file.line(number);
  const line = file.restore(text, start);
  const column = file.restore(text.slice(0, Number(call.getColumnNumber()) - 1), start).length;
  if (line === text) return message;
  if (quotesFromDisk()) return failAt(ok, name, number, column);
  return message.startsWith(lead) && !message.includes(file.global) ? message : `${lead}${callAt(line, column)}\n`;
}

/** Releases of Node 22 and 24 differ in this. */
function quotesFromDisk() {
  /** @type {string[]} */
  const loaded = Reflect.get(process, 'moduleLoadList');
  return parseInt(process.versions.node) < 25 && !loaded.some((name) => name.endsWith('/error_source'));
}

let failing = false;

/**
 * Gives Node's message for a call at a position.
 * @param {Function} ok
 * @param {string} filename
 * @param {number} line
 * @param {number} column
 */
function failAt(ok, filename, line, column) {
  if (failing) throw new Error('this is that call');
  failing = true;
  try {
    const script = new Script(`(ok) =>\n${' '.repeat(column)}ok(false)`, { filename, lineOffset: line - 2 });
    return runInThisContext.call(script)(ok);
  } catch (error) {
    return /** @type {Error} */ (error).message;
  } finally {
    failing = false;
  }
}

/** Matches a parenthesis, or what may hide one: a string, a comment, or a regular expression. */
const token = /[()]|(["'`])(?:\\.|(?!\1)[^\\])*\1|\/\/.*|\/\*.*?\*\/|(?<=[(,=:[!&|?>]\s*)\/(?:\\.|\[(?:\\.|[^\]\\])*\]|[^/\\[])+\//g;

/**
 * Gives the part of a line from a callee to its closing parenthesis, or else to the line's end.
 * @param {string} line
 * @param {number} column That of the callee's last name.
 */
function callAt(line, column) {
  const owners = /(?:[\w$]+\??\.)*$/.exec(line.slice(Math.max(column - 200, 0), column))?.[0];
  const rest = line.slice(column);
  let depth = 0;
  for (const { 0: found, index } of rest.matchAll(token)) {
    if (found === '(') depth++;
    if (found === ')' && --depth === 0) return owners + rest.slice(0, index + 1);
  }
  return owners + rest;
}

module.exports = { hookAssert };
