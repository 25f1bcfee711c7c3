// Wraps the platform's functions and classes.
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

module.exports = { replace, before };
