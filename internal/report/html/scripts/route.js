// The address after "#" names a view and all of its state, so that Back works and a link can be shared.

import { fill } from './dom.js';

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(state: URLSearchParams) => void | Promise<void>} show Puts it in the state that an address names, and takes the focus.
 */

/** @typedef {Record<string, string | number | undefined>} State */

/** Why code without counters has no source. */
export const uncounted = 'A report holds only source that it can prove is what ran, and only counters record the hash that proves it.';

/**
 * @param {string} view
 * @param {State} state
 */
export function address(view, state = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) if (value) query.set(name, String(value));
  return `#${view}${query.size ? '?' : ''}${String(query).replaceAll('%2F', '/')}`;
}

export function current() {
  const [view, ...query] = location.hash.slice(1).split('?');
  return { view, state: new URLSearchParams(query.join('?')) };
}

/**
 * Says, above the view, why it is not what was asked for. Without words, it takes that back.
 * @param {...import('./dom.js').Child} words
 */
export function excuse(...words) {
  fill(/** @type {HTMLElement} */ (document.getElementById('excuse')), ...words);
}

/**
 * @param {'pushState' | 'replaceState'} how
 * @param {State} state
 */
function write(how, state) {
  const wanted = address(current().view, state);
  try {
    if (wanted !== location.hash) history[how](null, '', wanted);
  } catch {
    // Browsers limit how often, and a sandboxed frame may not at all. Only the address is stale.
  }
}

/**
 * Notes the state of the view that is showing, without a new step in the history.
 * @param {State} state
 */
export function remember(state) {
  write('replaceState', state);
}

/** @type {string | undefined} What the reader is in the middle of. */
let activity;
for (const type of ['pointerdown', 'focusin', 'hashchange']) addEventListener(type, () => (activity = undefined), true);

/**
 * Notes the state as a step that Back undoes.
 * @param {State} state
 * @param {string} [kind] Steps of a kind are one until the reader turns to something else, as the letters of a search are.
 */
export function advance(state, kind) {
  excuse();
  write(kind && kind === activity ? 'replaceState' : 'pushState', state);
  activity = kind;
}

/**
 * Returns the address of a place in the source.
 * @param {import('./model.js').File} file
 * @param {number} [line]
 * @param {number} [column]
 */
export function sourceAddress(file, line, column) {
  return address('source', { file: file.name, version: file.version, line, column });
}

/**
 * Goes to a place in the source, or says why it cannot.
 * @param {{source?: import('./model.js').File, line?: number, column?: number}} place
 */
export function openSource({ source, line, column }) {
  if (source) location.hash = sourceAddress(source, line, column);
  else excuse(`The report has no source for this code. ${uncounted}`);
}
