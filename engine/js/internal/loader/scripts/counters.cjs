// Each rewritten file reads one global of its own: its counters while they are on,
// and undefined while they are off. The engines treat a global that was never
// assigned as a constant, and so compile away all sites that are off. That is why a
// switch deletes the global and defines it anew, which also discards that code.
'use strict';

const native = require('./native.cjs');

const { defineProperty, deleteProperty } = Reflect;
const { Float64Array, WeakRef } = globalThis;

/**
 * @typedef {object} Unit
 * @property {string} global
 * @property {Float64Array} values Doubles count exactly up to 2^53, and cost no more than 32 bits do.
 */

/**
 * A global object, or a vm context's, and the units that run in it.
 * @typedef {object} Realm
 * @property {WeakRef<object>} object
 * @property {Unit[]} units
 * @property {Set<Unit>} known
 */

/** The counters of one thread. */
class Counters {
  #on = false;
  /** @type {Map<string, Unit>} */
  #units = new Map();
  /** @type {Realm[]} */
  #realms = [];
  /** @type {WeakMap<object, Realm>} */
  #realmOf = new WeakMap();

  /**
   * Runs in the middle of whatever the thread was doing, these methods included.
   * So it uses nothing that the program can replace, and no iterator.
   * @param {number} on
   */
  apply(on) {
    this.#on = on !== 0;
    let done = 1;
    const realms = this.#realms;
    for (let r = 0; r < realms.length; r++) {
      const object = realms[r].object.deref();
      const units = realms[r].units;
      for (let u = 0; object && u < units.length; u++) {
        if (!this.#define(object, units[u])) done = 0;
      }
    }
    return done;
  }

  /**
   * @param {object} object
   * @param {Unit} unit
   */
  #define(object, unit) {
    for (;;) {
      const on = this.#on;
      deleteProperty(object, unit.global);
      const done = defineProperty(object, unit.global, { value: on ? unit.values : undefined, configurable: true });
      if (on === this.#on) return done;
    }
  }

  /**
   * Gives undefined if the shared memory is full.
   * @param {string} global
   * @param {Buffer} table
   * @param {number} count
   */
  claim(global, table, count) {
    let unit = this.#units.get(global);
    if (!unit) {
      const memory = native.claim(Buffer.from(global.slice(2), 'hex'), table, count);
      if (!memory) return undefined;
      unit = { global, values: new Float64Array(memory) };
      this.#units.set(global, unit);
    }
    return unit;
  }

  /**
   * Makes a unit count in a realm. Gives false if its global object is frozen.
   * @param {Unit} unit
   * @param {object} object
   */
  admit(unit, object) {
    let realm = this.#realmOf.get(object);
    if (!realm) {
      realm = { object: new WeakRef(object), units: [], known: new Set() };
      this.#realmOf.set(object, realm);
      this.#realms = [...this.#realms.filter((other) => other.object.deref()), realm];
    }
    if (realm.known.has(unit)) return true;
    realm.known.add(unit);
    realm.units.push(unit);
    return this.#define(object, unit);
  }
}

/** Joins this thread. Under `branchd run` its counters start on. */
function join() {
  const counters = new Counters();
  if (!native.join((on) => counters.apply(on), Buffer.from(process.env.BRANCHD_RUN_JS ?? ''))) {
    throw new Error('it cannot have shared memory or a thread: check its seccomp policy and limits');
  }
  return counters;
}

module.exports = { join, Counters };
