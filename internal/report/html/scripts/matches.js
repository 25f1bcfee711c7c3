// The flame graph's search. Its figures come from the stacks as they were sampled, since
// a shape leaves frames out.

import { matcher } from './dom.js';
import { grouped, percent } from './format.js';
import { walk } from './tree.js';

/** @import { Model, Stop } from './model.js' */
/** @import { Node } from './tree.js' */

export class Matches {
  #model;
  #query;

  /**
   * @param {Model} model
   * @param {string} query
   */
  constructor(model, query) {
    this.#model = model;
    this.#query = query;
    const matches = matcher(query);
    this.stops = new Set(model.stops.filter((stop) => matches(`${stop.outcome ? `${stop.way} ${stop.name}` : stop.function} ${stop.where}`)));
    this.time = this.#timeOf(this.stops);
  }

  /** Returns the time that was found. That of a function which the search names whole comes first. */
  toString() {
    if (!this.time) return 'No match';
    const query = this.#query;
    const share = (/** @type {number} */ time) => percent(time, this.#model.report.cpu_ns);
    const named = [...this.stops].filter((stop) => !stop.outcome && (stop.function === query || stop.name === query || stop.name.endsWith(`.${query}`)));
    const own = named.length ? this.#timeOf(new Set(named)) : this.time;
    return `${share(own)} of the time` + (own < this.time ? ` in that function, ${share(this.time)} in all ${grouped(this.stops.size)} matches` : '');
  }

  /**
   * Tells whether a tree lacks frames for some of the time that was found.
   * @param {Node} root
   */
  hiddenIn(root) {
    let shown = 0;
    walk(root, (node) => {
      if (!this.stops.has(node.stop)) return true;
      shown += node.total;
      return false;
    });
    // Sums above 2^53 are rounded.
    return shown < this.time * (1 - 1e-9);
  }

  /**
   * Returns the time of the stacks that hold any of some stops, however often.
   * @param {Set<Stop>} wanted
   */
  #timeOf(wanted) {
    const { outline: { tree = [] }, stops } = this.#model;
    let [time, matchDepth] = [0, Infinity];
    for (let i = 0; i < tree.length; i += 3) {
      if (tree[i] <= matchDepth) matchDepth = wanted.has(stops[tree[i + 1]]) ? tree[i] : Infinity;
      if (matchDepth < Infinity) time += tree[i + 2];
    }
    return time;
  }
}
