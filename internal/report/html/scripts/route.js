// The address after "#" names a view and its state, so that Back works and a link can be shared.

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(state: URLSearchParams) => void | Promise<void>} show Puts it in the state that an address names, and takes the focus.
 */

/** @typedef {Record<string, string | number | undefined>} State */

/**
 * @param {string} view
 * @param {State} state
 */
export function address(view, state = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) if (value) query.set(name, String(value));
  return `#${view}${query.size ? '?' : ''}${query}`;
}

export function current() {
  const [view, query] = location.hash.slice(1).split('?');
  return { view, state: new URLSearchParams(query) };
}

/**
 * Notes the state of the view that is showing, without a new step in the history.
 * @param {State} state
 */
export function remember(state) {
  try {
    history.replaceState(null, '', address(current().view, state));
  } catch {
    // Safari limits how often, and a sandboxed frame may not at all. Only the address is stale.
  }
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
