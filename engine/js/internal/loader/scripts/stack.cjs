// Gives each of Node's threads more stack, so that a recursion which fits the plain program
// still fits. The addon's stack.c sets the limit. No more is given than is needed, since a
// runaway recursion takes time and memory until it meets the limit.
'use strict';

const threads = require('node:worker_threads');
const native = require('./native.cjs');
const { replace } = require('./wrap.cjs');

// Multiples of the plain stack: for frames with sites, and for those that also lost their optimised code.
const atStart = 2;
const afterSwitch = 8;

const megabyte = 2 ** 20;
/** Under this key a worker is told the stackSizeMb that the program chose. */
const key = 'branchd.stackSizeMb';
const { setEnvironmentData } = threads;

/**
 * @param {number} plain The bytes that the plain program may use.
 * @param {number} reserved Those that the thread is known to have, or 0 for the main thread, whose stack grows.
 */
function deepen(plain, reserved) {
  const sizes = [plain, plain * atStart, plain * afterSwitch, reserved];
  native.deepen(Buffer.from(BigUint64Array.from(sizes, (size) => BigInt(Math.floor(size))).buffer));
}

function deepenMain() {
  const chosen = process.execArgv.map((option) => /^--?stack[-_]size=(\d+)$/.exec(option)).findLast(Boolean);
  deepen((chosen ? Number(chosen[1]) : 984) * 1024, 0);
}

function deepenWorker() {
  const chosen = threads.getEnvironmentData(key);
  const limits = threads.resourceLimits;
  if (typeof chosen !== 'number' || limits.stackSizeMb !== enlarged(chosen)) return;
  setEnvironmentData(key, undefined);
  deepen(chosen * megabyte, chosen * afterSwitch * megabyte);
  limits.stackSizeMb = chosen;
}

/**
 * A thread's stack cannot grow, so a worker starts with all that it may come to need, and
 * a megabyte for Node's own use. Only the pages that it touches take memory.
 * @param {number} chosen
 */
const enlarged = (chosen) => chosen * afterSwitch + 1;

function enlargeWorkers() {
  /** @type {WeakMap<object, number>} */
  const choices = new WeakMap();
  const { prototype } = threads.Worker;
  const getLimits = Object.getOwnPropertyDescriptor(prototype, 'resourceLimits')?.get;
  if (!getLimits) return;
  Object.defineProperty(prototype, 'resourceLimits', {
    get() {
      const limits = getLimits.call(this);
      if (limits.stackSizeMb && choices.has(this)) limits.stackSizeMb = choices.get(this);
      return limits;
    },
  });
  replace(threads, 'Worker', {
    construct(target, args, newTarget) {
      const [file, options = {}] = args;
      const limits = options?.resourceLimits;
      const chosen = typeof limits?.stackSizeMb === 'number' && limits.stackSizeMb > 0 ? limits.stackSizeMb : 4;
      // A stack of many gigabytes could be refused.
      if (typeof options !== 'object' || !options || chosen > 256) return Reflect.construct(target, args, newTarget);
      const resourceLimits = { __proto__: Object(limits), stackSizeMb: enlarged(chosen) };
      setEnvironmentData(key, chosen);
      try {
        const worker = Reflect.construct(target, [file, { __proto__: options, ...options, resourceLimits }], newTarget);
        choices.set(worker, chosen);
        return worker;
      } finally {
        setEnvironmentData(key, undefined);
      }
    },
  });
}

function hook() {
  if (threads.isMainThread) deepenMain();
  else deepenWorker();
  enlargeWorkers();
}

module.exports = { hook };
