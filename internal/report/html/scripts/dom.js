// Builds elements. Whatever came from the profile enters the page as a text node or an
// attribute's value, and never as markup: the page's policy forbids parsing any.

import { visible } from './format.js';

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element from a name such as "span.count.faint".
 * @param {string} name
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} T
 * @param {T} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(typeof child === 'string' ? visible(child) : child);
  return element;
}

/**
 * Sets attributes, and removes those that are undefined.
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number | boolean | undefined>} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, visible(String(value)));
  }
  return element;
}

/**
 * Makes an element whose text may be cut short, and is whole in its tooltip.
 * @param {string} name
 * @param {string} text
 */
export function clipped(name, text, title = text) {
  return set(h(name + '.clip', text), { title });
}

/**
 * Makes an element whose text may be cut short at its start, since the end says most: a line's
 * number, a file's or a method's own name.
 * @param {string} name
 * @param {string} text
 */
export function tail(name, text, title = text) {
  return set(h(name + '.clip.tail', set(h('bdi', text), { dir: 'ltr' })), { title });
}

/**
 * @param {string} name
 * @param {string} href
 * @param {...(Child | Child[])} children
 */
export function link(name, href, ...children) {
  return set(h(name, ...children), { href });
}

/**
 * @param {string} name
 * @param {() => void} action
 * @param {...(Child | Child[])} children
 */
export function button(name, action, ...children) {
  const element = set(h(name, ...children), { type: 'button' });
  element.addEventListener('click', action);
  return element;
}

/**
 * Makes a search box. Enter and the down arrow call `leave`; Escape empties it first.
 * @param {string} label
 * @param {(text: string) => void} search
 * @param {(event: KeyboardEvent) => void} leave
 */
export function searchBox(label, search, leave) {
  const input = set(document.createElement('input'), { type: 'search', placeholder: label, 'aria-label': label, spellcheck: false });
  input.addEventListener('input', () => search(input.value));
  input.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' || event.key === 'ArrowDown' || (event.key === 'Escape' && !input.value)) {
      event.preventDefault();
      leave(event);
    }
  });
  return input;
}

/**
 * @param {string} label
 * @param {string[]} choices
 * @param {() => void} change
 */
export function menu(label, choices, change) {
  const select = set(document.createElement('select'), { 'aria-label': label });
  select.addEventListener('change', change);
  return fill(select, choices.map((choice) => h('option', choice)));
}

/**
 * Returns a test for text that holds all of a query's words, in any case.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
export function matcher(query) {
  const words = query.split(/\s+/).filter(Boolean).map(literal);
  return (text) => words.every((word) => word.test(text));
}

/** @param {string} text */
function literal(text) {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
}

/**
 * Says that there is nothing to show, and why.
 * @param {string} title
 * @param {...Child} reason
 */
export function nothing(title, ...reason) {
  return h('div.nothing', h('strong', title), h('p', ...reason));
}
