// Has an uncaught error show its line as it was written. Node prints that line from native code,
// and only it knows where the error was thrown. Its steps are these:
//
//  1. It calls process._fatalException, and goes on if the program has not handled the error.
//  2. It stores the line with the error, and reads the error's stack.
//  3. It prints the line, the error and its own version, and exits.
//
// So the line is fetched as the stack is read. If it has sites, step 3 is taken here.
'use strict';

const { writeSync } = require('node:fs');
const { inspect, types } = require('node:util');
const { Script } = require('node:vm');
const { isMainThread } = require('node:worker_threads');
const { fileNamed } = require('./originals.cjs');
const { apply } = require('./pristine.cjs');
const { replace } = require('./wrap.cjs');

const { defineProperty, getOwnPropertyDescriptor } = Reflect;
const { runInNewContext } = Script.prototype;
/** Unlike process.exit, it tells no listeners, who have heard already. */
const exit = Reflect.get(process, 'reallyExit');
/** With these, step 3 is more than the above, and is left to Node. */
const otherReports = /--(inspect|trace.uncaught|no.extra.info)/;

function hookFatalErrors() {
  if (!isMainThread || process.versions.bun || otherReports.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`)) return;
  replace(process, '_fatalException', {
    apply(target, receiver, args) {
      const handled = apply(target, receiver, args);
      if (handled === false && types.isNativeError(args[0])) whenStackIsRead(args[0], report);
      return handled;
    },
  });
}

/**
 * @param {Error} error
 * @param {(error: Error) => void} step
 */
function whenStackIsRead(error, step) {
  const property = getOwnPropertyDescriptor(error, 'stack');
  if (!property) return;
  defineProperty(error, 'stack', {
    get() {
      defineProperty(error, 'stack', property);
      try {
        step(error);
      } catch {
        // Node goes on with its own line.
      }
      return error.stack;
    },
  });
}

/** @param {Error} error */
function report(error) {
  const line = !process.report.reportOnUncaughtException && asWritten(storedLine(error));
  if (!line) return;
  const { colors, depth } = inspect.defaultOptions;
  const shown = inspect(error, { colors: colors || hasColors(), customInspect: false, depth: Math.max(Number(depth), 5) });
  let rest = Buffer.from(`${line}\n${shown}\n\nNode.js ${process.version}\n`);
  while (rest.length > 0) rest = rest.subarray(writeSync(2, rest));
  exit(Number(process.exitCode ?? 1));
}

function hasColors() {
  const { stderr, env } = process;
  return (stderr.isTTY || env.FORCE_COLOR !== undefined) && require('node:tty').WriteStream.prototype.getColorDepth() > 2;
}

/**
 * An error that leaves a vm script gains its stored line at the top of its stack.
 * @param {Error} error
 */
function storedLine(error) {
  const { stack } = error;
  if (typeof stack !== 'string') return '';
  try {
    runInNewContext.call(new Script('throw error'), { error });
  } catch {
    // It is that error.
  }
  const line = String(error.stack).slice(0, -stack.length - 1);
  error.stack = stack;
  return line;
}

/**
 * Gives undefined for a line that was not rewritten.
 * @param {string} stored Its place, its text, and the marks under that.
 */
function asWritten(stored) {
  const [, name = '', number, shown, marks = ''] = /^(.*):(\d+)\n(.*)\n([ \t]*\^*)\n?$/.exec(stored) ?? [];
  const file = fileNamed(name);
  if (!file) return undefined;
  const { start, text } = file.line(Number(number));
  const line = file.restore(shown, start);
  // With source maps on, the line is an original's already.
  if (text.length !== shown.length || line === shown) return undefined;
  const [from, to] = [marks.indexOf('^'), marks.length].map((column) => file.restore(shown.slice(0, column), start).length);
  const underline = marks.includes('^') ? `${line.slice(0, from).replace(/[^\t]/g, ' ')}${'^'.repeat(Math.max(to - from, 1))}\n` : '';
  return `${name}:${number}\n${line}\n${underline}`;
}

module.exports = { hookFatalErrors };
