// A table of any length that sorts by any column. Where its columns do not fit side by side,
// each row takes several lines, so that none is out of sight.

import { button, h, set } from './dom.js';
import { List } from './list.js';

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width The least, as a CSS length.
 * @property {number} [grow] Its weight in sharing out the room that is left.
 * @property {(item: T) => import('./dom.js').Child | import('./dom.js').Child[]} cell
 * @property {(item: T) => number | string} key What it sorts by. NaN comes last either way.
 * @property {boolean} [figure] It is aligned right, and sorts largest first.
 */

// In pixels, as in lists.css.
const [lineHeight, rowPadding] = [20, 14];

/** @template T */
export class Table {
  /** @type {T[]} The items that pass the filter, in order. */
  shown = [];
  /** The title of the column that it is sorted by, after a minus sign if that is descending. */
  order = '';
  #items;
  #sorted;
  #columns;
  #headings;
  /** @type {(item: T) => boolean} */
  #keep = () => true;

  /**
   * @param {object} options
   * @param {string} options.label
   * @param {T[]} options.items
   * @param {(Column<T> | false)[]} options.columns
   * @param {(item: T) => void} [options.onSelect]
   * @param {(item: T) => void} [options.onOpen]
   * @param {() => void} [options.onSort]
   */
  constructor({ label, items, columns, onSelect, onOpen, onSort }) {
    this.#items = this.#sorted = items;
    this.#columns = columns.filter((column) => !!column);
    this.#headings = this.#columns.map((column) => {
      const [first, second] = column.figure ? ['-' + column.title, column.title] : [column.title, '-' + column.title];
      const sort = () => {
        this.sort(this.order === first ? second : first);
        this.filter(this.#keep);
        onSort?.();
      };
      return set(cell(column, button('button', sort, column.title)), { role: 'columnheader' });
    });
    this.list = new List({
      label,
      rowHeight: lineHeight + rowPadding,
      header: set(h('div.row.header', this.#headings), { role: 'row', 'aria-rowindex': 1 }),
      render: (i) => h('div', this.#columns.map((column) => cell(column, column.cell(this.shown[i])))),
      onSelect: (i) => onSelect?.(this.shown[i]),
      onOpen: (i) => onOpen?.(this.shown[i]),
      onResize: () => this.#fitRows(),
    });
    this.element = this.list.element;
    this.element.classList.add('table');
  }

  /** Cells have the widths of their headings, so each row breaks where the header does. */
  #fitRows() {
    this.list.setRowHeight(new Set(this.#headings.map((heading) => heading.offsetTop)).size * lineHeight + rowPadding);
  }

  /**
   * Sets the order, which shows at the next `filter`. Any other than a column's is that of the items.
   * @param {string} order
   */
  sort(order) {
    if (order === this.order) return;
    this.order = order;
    const sign = order.startsWith('-') ? -1 : 1;
    const by = this.#columns.findIndex((column) => column.title === order.replace(/^-/, ''));
    this.#headings.forEach((heading, i) => set(heading, { 'aria-sort': i !== by ? undefined : sign < 0 ? 'descending' : 'ascending' }));
    if (by < 0) {
      this.#sorted = this.#items;
      return;
    }
    const keys = this.#items.map(this.#columns[by].key).map((key) => (Number.isNaN(key) ? sign * Infinity : key));
    const indexes = keys.map((_, i) => i).sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
    this.#sorted = indexes.map((i) => this.#items[i]);
  }

  /**
   * Shows the items that pass a test, and selects the first.
   * @param {(item: T) => boolean} keep
   */
  filter(keep) {
    this.#keep = keep;
    this.shown = this.#sorted.filter(keep);
    this.list.reset(this.shown.length);
    this.list.select(0);
  }
}

/**
 * @template T
 * @param {Column<T>} column
 * @param {ReturnType<Column<T>['cell']>} content
 */
function cell({ figure, width, grow = 0 }, content) {
  const element = h(figure ? 'div.figure' : 'div', content);
  element.style.flex = `${grow} 1 ${width}`;
  return element;
}
