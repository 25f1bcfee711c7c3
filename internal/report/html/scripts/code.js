// One file's source, with the figures of each line and decision in the margin.

import { absence, decisionDetail, functionDetail, siteDetail } from './detail.js';
import { clipped, fill, h, matcher, set } from './dom.js';
import { count, evidenceTag, leaning, leaningWidth, lineCount, share, times, way } from './evidence.js';
import { abridged, duration, grouped, percent, plural, shortName, widthOf } from './format.js';
import { Highlighter } from './highlight.js';
import { List } from './list.js';
import { wayOf } from './model.js';
import { offsetOf, rowsOf } from './rows.js';
import { spread } from './values.js';

/** @import { Child } from './dom.js' */
/** @import { File, Func, Model } from './model.js' */
/** @import { Listing, Row } from './rows.js' */

// How much of a line is shown. Generated code can have lines of megabytes.
const longest = 500;
const token = /[a-z]+|&&=?|\|\|=?|\?\?=?|\?\.|[?=]/y;

/**
 * Returns the line that a search such as ":40" or ":1,101:7" names. That of ":" is 0.
 * @param {string} query
 */
export function lineIn(query) {
  const digits = /^:\s*([\d,]*)(?::\d*)?$/.exec(query.trim())?.[1];
  return digits === undefined ? undefined : Number(digits.replaceAll(',', ''));
}

export class Code {
  detail = set(h('div.detail'), { role: 'region', 'aria-label': 'The selected line', tabindex: 0 });
  #model;
  #file;
  #listing;
  #rows;
  #colors;
  #hottest;
  /** @type {number[][]} The lines that each outcome of the selected decision encloses. */
  #enclosed = [];
  /** @type {Set<number>} The rows that the search found. */
  #found = new Set();

  /**
   * @param {Model} model
   * @param {File} file
   * @param {Listing} listing
   * @param {() => void} onMove
   */
  constructor(model, file, listing, onMove) {
    this.#model = model;
    this.#file = file;
    this.#listing = listing;
    this.#rows = rowsOf(file, listing);
    this.#colors = new Highlighter(listing.text, file.name);
    this.#hottest = Object.entries(listing.cpu_ns ?? {}).reduce((most, [line, ns]) => (ns > most.ns ? { line: Number(line), ns } : most), { line: 0, ns: 0 });

    const timed = this.#hottest.ns > 0;
    const titles = h('div.gutter', h('span.lean', 'Bias'), h('span.proof', 'Evidence'), h('span.figure.times', 'Times'), timed && [
      set(h('span.figure.under', 'CPU under'), { title: "Time in a function, or in the code that a decision's outcomes enclose" }),
      set(h('span.figure.time', 'CPU here'), { title: 'Time on the line, callees included' }),
    ], h('span.number'), h('span.stripe'));
    const header = h('div.row.header', set(titles, { role: 'columnheader' }));
    this.list = new List({
      label: file.name, rowHeight: 21, header: set(header, { role: 'row' }),
      render: (i) => this.#render(i),
      onSelect: (i) => {
        this.#describe(this.#rows[i]);
        onMove();
      },
    });
    const { element } = this.list;
    element.classList.add('code');
    const marked = this.#rows.filter(({ decision, counted }) => (decision ?? counted ?? { evidence: 'exact' }).evidence !== 'exact' || counted?.at_most);
    element.style.setProperty('--lean', leaningWidth(file.decisions));
    element.style.setProperty('--times', widthOf(['Times', ...marked.map(timesOf)]));
    element.style.setProperty('--digits', String(String(this.#rows.at(-1)?.line ?? 0).length));
    element.addEventListener('keydown', (event) => this.#press(event));
  }

  /** Shows the rows, from the line with the most time. The list must be in the page. */
  start() {
    this.list.reset(this.#rows.length);
    this.goTo(this.#hottest.line || (this.#file.decisions[0]?.line ?? 1));
  }

  /** The place of the selected row. */
  get place() {
    const row = this.#rows[this.list.selected];
    return row && { line: row.line, column: (row.decision ?? row.site)?.column };
  }

  /**
   * Selects what stands at a place, or else the nearest row after it, and tells whether
   * that is on the line. Line 0 changes nothing.
   */
  goTo(line = 0, column = 0) {
    if (!(line > 0)) return line === 0;
    const exact = column ? this.#rows.findIndex((row) => row.line === line && (row.decision ?? row.site)?.column === column) : -1;
    this.list.select(exact >= 0 ? exact : this.#rows.findIndex((row) => row.line >= line) >>> 0, true);
    return this.place?.line === line;
  }

  /**
   * Marks the lines that match, goes to the nearest, and returns how it went.
   * @param {string} query
   * @param {boolean} [stay] The selection does not move.
   */
  find(query, stay) {
    const matches = matcher(query);
    const text = (/** @type {Row} */ row) =>
      row.end ? (row.extra ? '' : this.#listing.text.slice(row.start, row.end)) : (row.decision?.label ?? row.site?.text ?? row.func?.function ?? '');
    const line = query.trim() ? lineIn(query) : 0;
    this.#found = new Set(line === undefined ? this.#rows.flatMap((row, i) => (matches(text(row)) ? i : [])) : []);
    this.list.refresh();
    if (line === undefined) return this.findNext(stay || this.#found.has(this.list.selected) ? 0 : 1);
    if (!line || stay) return '';
    return this.goTo(line) ? `Line ${line}` : `The nearest is line ${this.place?.line ?? 0}`;
  }

  /** @param {number} step */
  findNext(step) {
    if (!this.#found.size) return 'No match';
    if (step) this.#seek(step, (_, i) => this.#found.has(i));
    const number = [...this.#found].indexOf(this.list.selected) + 1;
    return number ? `${grouped(number)} of ${grouped(this.#found.size)}` : plural(this.#found.size, 'line');
  }

  /**
   * Selects the next row that passes a test, going round at the end.
   * @param {number} step 1 or -1.
   * @param {(row: Row, index: number) => unknown} test
   */
  #seek(step, test) {
    const { length } = this.#rows;
    for (let n = 1; n <= length; n++) {
      const i = (this.list.selected + step * n + length) % length;
      if (test(this.#rows[i], i)) return this.list.select(i, true);
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === 'n' || event.key === 'p') this.#seek(event.key === 'n' ? 1 : -1, (row) => row.decision);
    if (event.key === 'u') this.#seek(1, (_, i) => this.#beginsUnseen(i));
    if (event.key === 'h') this.goTo(this.#hotLineAround(this.place?.line ?? 0));
  }

  /**
   * Returns the hottest line of the innermost sampled function around a line, or else that of the file.
   * @param {number} line
   */
  #hotLineAround(line) {
    return this.#file.funcs.findLast((func, i) => func.hotLine && func.line <= line && line <= this.#listing.ends[i])?.hotLine ?? this.#hottest.line;
  }

  /**
   * Tells whether a row begins some code that was not seen. A stretch of such lines begins once.
   * @param {number} index
   */
  #beginsUnseen(index) {
    const { func, decision, counted } = this.#rows[index];
    if ((func && missed(func)) || decision?.missed) return true;
    if (!counted?.unseen) return false;
    let before = index - 1;
    while (before >= 0 && !this.#rows[before].counted) before--;
    return !this.#rows[before]?.counted?.unseen;
  }

  /** @param {Row} row */
  #describe({ decision, clause, site, func, counted, line }) {
    const shown = decision ?? clause?.decision;
    const ns = this.#listing.cpu_ns?.[line];
    const about = [
      counted && (counted.unseen && !counted.bound ? absence(this.#model.report.whole, this.#file.watched) : `${lineCount(counted, true)} times`),
      counted?.at_most && (counted.seen ? 'fewer if a call before it did not return' : 'fewer, or never, if a call before it did not return'),
      ns && `${duration(ns)} of CPU with its callees, ${percent(ns, this.#model.report.cpu_ns)} of all`,
    ];
    const plain = () => [h('div.title', h('b', `Line ${line}`), about.filter(Boolean).join(' · ')), h('p', 'Press ', h('kbd', 'n'), ' for the next decision, ', h('kbd', 'u'), ' for the next code not seen, or ', h('kbd', 'h'), " for the function's hottest line.")];
    fill(this.detail, shown ? decisionDetail(this.#model, shown) : site ? siteDetail(site) : func ? functionDetail(this.#model, func) : plain());
    const enclosed = (shown && this.#listing.encloses[this.#file.decisions.indexOf(shown)]) ?? [];
    if (enclosed !== this.#enclosed && enclosed.length + this.#enclosed.length > 0) {
      this.#enclosed = enclosed;
      this.list.refresh();
    }
  }

  /** @param {number} index */
  #render(index) {
    const row = this.#rows[index];
    const { decision, site, clause, counted, line } = row;
    const ns = row.extra ? 0 : (this.#listing.cpu_ns?.[line] ?? 0);
    const within = (decision ?? clause?.outcome ?? row.func)?.cpu_ns;
    const under = this.#enclosed.findIndex((ranges) => ranges.some((first, i) => i % 2 === 0 && first <= line && line <= ranges[i + 1]));
    const gutter = h('div.gutter',
      h('span.lean', decision ? leaning(decision) : site ? spread(site) : clause ? clauseShare(clause) : row.func && calls(row.func)),
      h('span.proof', decision && evidenceTag(decision.evidence)),
      h(counted?.unseen ? 'span.figure.times.unseen-text' : decision ? 'span.figure.times' : 'span.figure.times.faint', timesOf(row)),
      this.#hottest.ns > 0 && [h('span.figure.under', !!within && duration(within)), h('span.figure.time', ns > 0 && duration(ns))],
      h('span.figure.number', !row.extra && String(line)), h(under < 0 ? 'span.stripe' : `span.stripe.${way(under)}`));
    gutter.style.setProperty('--part', `${ns && (100 * ns) / this.#hottest.ns}%`);
    const element = h('div', gutter, h('div.text', this.#text(row)));
    // Within a bound, the line may have run after all: only its figure is marked.
    element.classList.toggle('unseen', !!counted?.unseen && !counted.bound);
    element.classList.toggle('match', this.#found.has(index));
    return element;
  }

  /**
   * @param {Row} row
   * @returns {Child[]}
   */
  #text(row) {
    const { text } = this.#listing;
    const thing = row.decision ?? row.site;
    if (!text) return [row.func ? h('b', shortName(row.func.function)) : `    ${thing?.label ?? '…'}`];
    const at = thing && offsetOf(text, row, thing.column, longest);
    token.lastIndex = at ?? 0;
    const word = at === undefined || row.site ? '' : (token.exec(text)?.[0] ?? '');
    if (thing && row.extra) {
      if (at === undefined) return [h('span.aside', `column ${thing.column}: ${thing.label}`)];
      // The start of the line, unseen, puts the arrow under its token whatever the tabs and the font.
      return [h('span.indent', text.slice(row.start, at)), h('span.aside', `└ ${thing.label}`)];
    }
    const end = Math.min(row.end, row.start + longest);
    const cut = end < row.end && h('span.aside', ` … and ${plural(row.end - end, 'more character')}`);
    if (at === undefined || at + word.length > end) return [...this.#colors.slice(row.start, end), cut];
    return [...this.#colors.slice(row.start, at), h(row.decision?.missed ? 'span.token.lopsided' : 'span.token', this.#colors.slice(at, at + word.length)), ...this.#colors.slice(at + word.length, end), cut];
  }
}

/** @param {Row} row */
function timesOf({ decision, site, counted }) {
  return decision ? times(decision) : site ? abridged(site.count) : counted ? lineCount(counted) : '';
}

/** @param {Func} func */
const missed = ({ unseen, ignored }) => unseen && !ignored;

/** @param {Func} func */
function calls(func) {
  return h(missed(func) ? 'span.unseen-text' : 'span.faint', `${count(func.calls, func)} ${func.calls === 1 ? 'call' : 'calls'}`);
}

/** @param {NonNullable<Row['clause']>} clause */
function clauseShare({ decision, outcome }) {
  const key = h('span.key', h(`i.swatch.${way(decision.outcomes.indexOf(outcome))}`));
  return h('span.leaning.faint', decision.total > 0 && [key, clipped('span', `${share(decision, outcome)} ${wayOf(outcome)}`)]);
}
