// The tree behind the flame graph, in the shapes that a reader can choose.

/** @import { Stop } from './model.js' */

/**
 * @typedef {object} Shape
 * @property {'all' | 'telling' | 'none'} outcomes Those that tell something are loops, and those where time divides.
 * @property {boolean} fold The levels of a recursion add up.
 * @property {boolean} trim Stacks start at their first function with counters.
 */

export class Node {
  depth = 0;
  self = 0;
  total = 0;
  /** Where it starts, in nanoseconds from the left. */
  left = 0;
  /** It is on the widest tower. */
  hot = false;
  /** @type {Node[]} Widest first. */
  children = [];
  /** @type {Map<Stop, Node> | undefined} */
  #byStop;

  /**
   * @param {Stop} stop
   * @param {Node} [parent]
   */
  constructor(stop, parent) {
    this.stop = stop;
    this.parent = parent;
    if (parent) this.depth = parent.depth + 1;
  }

  /**
   * Returns the child for a stop, which it adds if there is none.
   * @param {Stop} stop
   */
  child(stop) {
    if (this.children[0]?.stop === stop) return this.children[0];
    // Most nodes have one child, and need neither a map nor an array with room to grow.
    if (!this.children.length) return (this.children = [new Node(stop, this)])[0];
    this.#byStop ??= new Map();
    let child = this.#byStop.get(stop);
    if (!child) {
      child = new Node(stop, this);
      this.#byStop.set(stop, child);
      this.children.push(child);
    }
    return child;
  }

  /**
   * Returns the nearest of itself and its ancestors that is a stop's.
   * @param {Stop} stop
   */
  above(stop) {
    /** @type {Node | undefined} */
    let node = this;
    while (node && node.stop !== stop) node = node.parent;
    return node;
  }
}

/**
 * Visits a node and what is under it, parents first. Trees can be too deep to recurse.
 * @param {Node} root
 * @param {(node: Node) => boolean | void} visit Returns false to pass over the node's children.
 */
export function walk(root, visit) {
  for (let pending = [root], node; (node = pending.pop()); ) {
    if (visit(node) === false) continue;
    for (let i = node.children.length - 1; i >= 0; i--) pending.push(node.children[i]);
  }
}

/** @param {string} name */
const standIn = (name) => ({ function: name, name, where: '', line: 0 });
const everything = standIn('All samples');
const outside = standIn('Outside counted code');

/**
 * @param {number[]} preorder Three numbers for each node: depth, stop and own time.
 * @param {Stop[]} stops
 * @param {Shape} shape
 */
export function grow(preorder, stops, shape) {
  const root = new Node(everything);
  /** @type {{node: Node, counted: boolean}[]} Where the node last read at each depth went. */
  const path = [];
  const start = { node: shape.trim ? root.child(outside) : root, counted: false };
  for (let i = 0; i < preorder.length; i += 3) {
    const [depth, stop] = [preorder[i], stops[preorder[i + 1]]];
    const before = path[depth - 1] ?? start;
    const parent = shape.trim && stop.counted && !before.counted ? root : before.node;
    let node = parent;
    if (!stop.outcome) node = (shape.fold && parent.above(stop)) || parent.child(stop);
    else if (shape.outcomes !== 'none') node = parent.child(stop);
    node.self += preorder[i + 2];
    path[depth] = { node, counted: before.counted || !!stop.counted };
  }
  return shape.outcomes === 'telling' ? withoutGuards(addUp(root)) : layOut(root);
}

/** @param {Node} root */
function addUp(root) {
  /** @type {Node[]} */
  const nodes = [];
  walk(root, (node) => void nodes.push(node));
  for (const node of nodes.reverse()) {
    node.total += node.self;
    if (node.parent) node.parent.total += node.total;
  }
  return root;
}

/**
 * Copies a tree without the outcomes that nearly all of the time above them passes through.
 * @param {Node} root
 */
export function withoutGuards(root) {
  const copies = [new Node(root.stop)];
  walk(root, (node) => {
    if (!node.parent) return;
    const { outcome, kind } = node.stop;
    const guard = outcome && kind !== 'loop' && kind !== 'range' && node.total >= 0.9 * (node.parent.total - node.parent.self);
    const parent = copies[node.depth - 1];
    (copies[node.depth] = guard ? parent : parent.child(node.stop)).self += node.self;
  });
  return layOut(copies[0]);
}

/** @param {Node} root */
function layOut(root) {
  const last = (/** @type {Node} */ child) => Number(child.stop === outside);
  walk(addUp(root), (node) => {
    if (node.children.length > 1) node.children.sort((a, b) => last(a) - last(b) || b.total - a.total);
    let left = node.left;
    for (const child of node.children) {
      child.left = left;
      left += child.total;
    }
  });
  // As in the text report, a path past a tenth of where it began is one trickle among many.
  const [first] = root.children;
  for (let node = first; node && node.total >= first.total / 10; node = node.children[0]) {
    node.hot = true;
    if (node.self >= node.children[0]?.total) break;
  }
  return root;
}
