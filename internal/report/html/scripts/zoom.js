// Names a frame of the flame graph in an address, and finds it again.

import { walk } from './tree.js';

/** @import { Stop } from './model.js' */
/** @import { Node } from './tree.js' */

/** @param {Stop} stop */
const nameOf = (stop) => (stop.outcome ? `${stop.outcome} ${stop.where}` : stop.function);

/**
 * Returns a short stand-in for the frames above a node, whose names would fill pages: their FNV-1a hash.
 * @param {Node} node
 */
function callersOf(node) {
  let hash = 0x811c9dc5;
  for (let at = node; at.parent; at = at.parent) {
    for (const c of `${nameOf(at.stop)} ${at.stop.where} ${at.stop.column ?? 0};`) hash = Math.imul(hash ^ c.charCodeAt(0), 0x01000193);
  }
  return (hash >>> 0).toString(36);
}

/** @param {Node} node */
export function zoomState(node) {
  return node.parent && { zoom: nameOf(node.stop), via: callersOf(node) };
}

/**
 * Returns the frame of a name that has those callers, or else the widest.
 * @param {Node} root
 * @param {string} name In full, or without the folders of its import path.
 * @param {string | null} via
 */
export function findZoom(root, name, via) {
  /** @type {Node[]} */
  const named = [];
  walk(root, (node) => void ((nameOf(node.stop) === name || node.stop.name === name) && named.push(node)));
  named.sort((a, b) => b.total - a.total);
  return (via && named.find((node) => callersOf(node) === via)) || named.at(0);
}
