// A list that holds only the rows in sight, so that its length costs nothing.

import { h, set } from './dom.js';

// Browsers cap an element's height, Firefox at about 17 million pixels. A longer list scrolls faster instead.
const tallest = 8e6;
const spareRows = 8;
let lists = 0;

/**
 * @typedef {object} ListOptions
 * @property {string} label
 * @property {number} rowHeight In pixels.
 * @property {(index: number) => HTMLElement} render Returns a row, whose children are its cells.
 * @property {HTMLElement} [header] A row that stays in sight.
 * @property {(index: number) => void} [onSelect]
 * @property {(index: number) => void} [onOpen] For Enter and a double click.
 * @property {() => void} [onResize]
 */

export class List {
  length = 0;
  /** The index of the selected row, or -1. */
  selected = -1;
  #id = `list${lists++}`;
  #options;
  #window = h('div.window');
  #extent = set(h('div.extent', this.#window), { role: 'rowgroup' });
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();

  /** @param {ListOptions} options */
  constructor(options) {
    this.#options = options;
    this.element = set(h('div.list', options.header, this.#extent), { role: 'grid', tabindex: 0, 'aria-label': options.label });
    this.setRowHeight(options.rowHeight);
    this.element.addEventListener('scroll', () => this.#draw());
    this.element.addEventListener('keydown', (event) => this.#press(event));
    // The click that ends a drag over some text must leave that selected.
    this.#window.addEventListener('click', (event) => getSelection()?.type === 'Range' || this.#point(event, (index) => this.select(index)));
    this.#window.addEventListener('dblclick', (event) => this.#point(event, options.onOpen));
    new ResizeObserver(() => {
      if (this.element.clientWidth) options.onResize?.();
      this.#draw();
    }).observe(this.element, { box: 'border-box' });
  }

  /**
   * Starts again from the top, with new rows and none selected.
   * @param {number} length
   */
  reset(length) {
    this.length = length;
    this.selected = -1;
    this.setRowHeight(this.#options.rowHeight);
    set(this.element, { 'aria-rowcount': length + Number(!!this.#options.header) }).scrollTo(0, 0);
    this.refresh();
  }

  /** @param {number} pixels */
  setRowHeight(pixels) {
    const { element } = this;
    const scrolled = pixels === this.#options.rowHeight ? 0 : element.scrollTop / this.#options.rowHeight;
    this.#options.rowHeight = pixels;
    element.style.setProperty('--row', `${pixels}px`);
    this.#extent.style.height = `${Math.min(this.length * pixels, tallest)}px`;
    if (scrolled) element.scrollTop = scrolled * pixels;
  }

  /** Renders the rows in sight again. */
  refresh() {
    this.#rows.clear();
    this.#window.replaceChildren();
    this.#draw();
  }

  /**
   * Selects a row and brings it into sight. After a jump, there is room around it.
   * @param {number} index
   */
  select(index, jump = false) {
    if (!this.length) return;
    this.selected = Math.max(0, Math.min(index, this.length - 1));
    this.#options.onSelect?.(this.selected);
    const { rowHeight } = this.#options;
    const { top, height, speed } = this.#sight();
    const y = this.selected * rowHeight;
    const room = jump ? height / 6 : 0;
    if (y < top + room) this.element.scrollTop = Math.floor((y - 2 * room) / speed);
    else if (y + rowHeight > top + height - room) this.element.scrollTop = Math.ceil((jump ? y - 2 * room : y + rowHeight - height) / speed);
    this.#draw();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  /** Returns the part in sight, in pixels of the whole list, and how many of those one scrolled pixel moves. */
  #sight() {
    const height = this.element.clientHeight - (this.#options.header?.offsetHeight ?? 0);
    const whole = this.length * this.#options.rowHeight;
    const speed = whole > tallest ? (whole - height) / (tallest - height) : 1;
    return { top: this.element.scrollTop * speed, height, speed };
  }

  #draw() {
    const { rowHeight } = this.#options;
    const { top, height } = this.#sight();
    const first = Math.max(Math.floor(top / rowHeight) - spareRows, 0);
    const end = Math.min(Math.ceil((top + height) / rowHeight) + spareRows, this.length);
    // Rows that stay are not touched, so that text stays selected.
    for (const [index, row] of this.#rows) {
      if (index < first || index >= end) {
        row.remove();
        this.#rows.delete(index);
      }
    }
    /** @type {HTMLElement | null} */
    let next = null;
    for (let index = end - 1; index >= first; index--) {
      /** @type {HTMLElement} */
      const row = this.#rows.get(index) ?? this.#window.insertBefore(this.#render(index), next);
      next = set(row, { 'aria-selected': index === this.selected });
    }
    this.#window.style.top = `${this.element.scrollTop - top + first * rowHeight}px`;
    set(this.element, { 'aria-activedescendant': this.#rows.get(this.selected)?.id });
  }

  /** @param {number} index */
  #render(index) {
    const row = this.#options.render(index);
    row.classList.add('row');
    for (const cell of row.children) cell.role = 'gridcell';
    // Enter does what a row's link does, so Tab need not stop at each.
    for (const anchor of row.querySelectorAll('a')) anchor.tabIndex = -1;
    this.#rows.set(index, row);
    return set(row, { role: 'row', id: `${this.#id}-${index}`, 'aria-rowindex': index + (this.#options.header ? 2 : 1) });
  }

  /**
   * @param {MouseEvent} event
   * @param {(index: number) => void} [action]
   */
  #point(event, action) {
    const path = event.composedPath();
    const hit = [...this.#rows].find(([, row]) => path.includes(row));
    if (hit) action?.(hit[0]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.target !== this.element || event.altKey || event.ctrlKey || event.metaKey) return;
    const page = Math.max(Math.floor(this.#sight().height / this.#options.rowHeight) - 1, 1);
    /** @type {Record<string, number | undefined>} */
    const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = steps[event.key];
    if (step) this.select(this.selected + step);
    else if (event.key === 'Enter' && this.selected >= 0) this.#options.onOpen?.(this.selected);
    else return;
    event.preventDefault();
  }
}
