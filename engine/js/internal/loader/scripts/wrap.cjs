// Wraps the platform's functions and classes, and finds who calls them.
'use strict';

const { apply } = require('./pristine.cjs');

/**
 * A proxy keeps the original's name, prototype and properties.
 * @param {object} owner
 * @param {string} name
 * @param {ProxyHandler<Function>} handler
 */
function replace(owner, name, handler) {
  const original = Reflect.get(owner, name);
  if (typeof original === 'function') Reflect.set(owner, name, new Proxy(original, handler));
}

/**
 * @param {object} owner
 * @param {string} name
 * @param {(args: any[], receiver: any) => void} step May change the arguments.
 */
function before(owner, name, step) {
  replace(owner, name, {
    apply(target, receiver, args) {
      step(args, receiver);
      return apply(target, receiver, args);
    },
  });
}

/**
 * Gives the nearest frames, or none if the program has frozen Error.
 * @param {number} most
 * @param {Function} [callee] Frames begin with its caller.
 * @returns {NodeJS.CallSite[]}
 */
function callSites(most, callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { stackTraceLimit: most, prepareStackTrace: /** @type {typeof prepareStackTrace} */ ((_, sites) => sites) });
    const trace = { stack: [] };
    Error.captureStackTrace(trace, callee);
    return trace.stack;
  } catch {
    return [];
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  }
}

module.exports = { replace, before, callSites };
