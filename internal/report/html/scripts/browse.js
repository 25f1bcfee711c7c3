// The frame of a view that is tables: a choice among them, a search box, and a row in full.

import { button, fill, h, matcher, nothing, searchBox, set, tail } from './dom.js';
import { grouped, shortName } from './format.js';
import { advance, excuse, openSource, sourceAddress, uncounted } from './route.js';
import { Table } from './table.js';

/** @import { Child } from './dom.js' */
/** @import { Place } from './model.js' */
/** @import { Column } from './table.js' */

/**
 * @template T
 * @typedef {object} Choice
 * @property {string} id Its name in an address.
 * @property {string} title
 * @property {T[]} items In the order that they are first shown in.
 * @property {string} [order] Says which column that order is by, as in a Table.
 * @property {string} [explanation]
 * @property {(Column<T> | false)[]} columns
 * @property {(item: T) => string} text What a search looks in, besides the place.
 * @property {(item: T) => Child[]} [detail]
 */

/**
 * @param {string} searchLabel
 * @param {Choice<any>[]} choices Those without items are not offered. At least one has some.
 * @returns {import('./route.js').View}
 */
export function browse(searchLabel, choices) {
  const offered = choices.filter((choice) => choice.items.length);
  let [choice] = offered;
  /** @type {Map<Choice<any>, Table<any>>} */
  const tables = new Map();
  const search = searchBox(searchLabel, () => {
    update();
    advance(state(), 'search');
  }, () => table().list.focus());
  const buttons = offered.map((other) => button('button', () => {
    choose(other);
    advance(state());
  }, `${other.title} `, h('small', grouped(other.items.length))));
  const tally = set(h('span.end.faint'), { role: 'status' });
  const explanation = h('p.explanation');
  const detail = set(h('div.detail'), { role: 'region', 'aria-label': 'The selected row', tabindex: 0 });
  const pane = h('div.pane');
  const empty = nothing('Nothing matches', 'A row must hold every word, in its text or its place.');

  const state = () => ({ only: choice === offered[0] ? '' : choice.id, q: search.value, sort: table().order === (choice.order ?? '') ? '' : table().order });
  /** @returns {Table<any>} */
  function table() {
    const own = choice;
    const made = tables.get(own) ?? new Table({
      label: own.title, items: own.items, columns: own.columns,
      onSelect: (item) => (fill(detail, own.detail?.(item)).scrollTop = 0),
      onOpen: openSource,
      onSort: () => advance(state()),
    });
    if (!tables.has(own)) made.sort(own.order ?? '');
    tables.set(own, made);
    return made;
  }
  function update() {
    const matches = matcher(search.value);
    const all = !search.value.trim();
    table().filter((item) => all || matches(`${choice.text(item)} ${item.path}:${item.line}`));
    const { length } = table().shown;
    fill(tally, !all && `${grouped(length)} of ${grouped(choice.items.length)}`);
    if (length || all) empty.remove();
    else pane.append(empty);
  }
  /**
   * @param {Choice<any>} next
   * @param {string} [order]
   */
  function choose(next, order) {
    choice = next;
    buttons.forEach((b, i) => set(b, { 'aria-pressed': offered[i] === choice }));
    fill(explanation, choice.explanation);
    fill(pane, table().element, choice.detail && detail);
    if (order !== undefined) table().sort(order);
    update();
  }

  let shown = false;
  return {
    element: h('section', h('div.tools', search, h('div.choices', buttons), tally), explanation, pane),
    show(wanted) {
      const [only, q, sort] = ['only', 'q', 'sort'].map((name) => wanted.get(name) ?? '');
      if (only && !offered.some((other) => other.id === only)) excuse(`This report has nothing under "${only}".`);
      // Coming back to the same state keeps the reader's place.
      if (!shown || String(Object.values(state())) !== String([only, q, sort])) {
        const next = offered.find((other) => other.id === only) ?? offered[0];
        search.value = q;
        choose(next, sort || (next.order ?? ''));
      }
      shown = true;
      table().list.focus();
    },
  };
}

/**
 * Returns a place as "file:line", which leads to the source if the report has that file.
 * @param {Place} place
 */
export function placeLink({ source, path, line, column }) {
  const text = path + (line ? `:${line}` : '');
  return source ? set(tail('a.place', text), { href: sourceAddress(source, line, column) }) : tail('span.place.faint', text, `${text} has no source here. ${uncounted}`);
}

/** @type {Column<{function: string}>} */
export const functionColumn = {
  title: 'Function', width: '90px', grow: 3, cell: (item) => tail('span', shortName(item.function), item.function), key: (item) => item.function,
};

/** @type {Column<Place>} */
export const placeColumn = {
  title: 'Place', width: '150px', grow: 2, cell: placeLink,
  key: (place) => `${place.path}\0${String(place.line).padStart(9)}${String(place.column).padStart(9)}`,
};

/**
 * Returns the small table of a row in full. Columns with nothing in them are left out.
 * @param {string[]} titles Those that begin with a space are of figures.
 * @param {(Child | Child[])[][]} rows
 */
export function facts(titles, rows) {
  const used = titles.map((_, i) => i).filter((i) => rows.some((row) => row[i]));
  const kind = (/** @type {number} */ i) => (titles[i].startsWith(' ') ? '.figure' : '');
  return h('table', h('thead', h('tr', used.map((i) => h('th' + kind(i), titles[i].trim())))),
    h('tbody', rows.map((row) => h('tr', used.map((i) => h('td' + kind(i), row[i]))))));
}
