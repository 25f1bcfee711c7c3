// One file's source, with the figures of each line and decision in the margin.

import { absence, decisionDetail, functionDetail, siteDetail } from './detail.js';
import { clipped, fill, h, matcher, set } from './dom.js';
import { count, estimated, evidenceTag, leaning, share, times, way } from './evidence.js';
import { abridged, duration, grouped, percent, plural, shortName } from './format.js';
import { Highlighter } from './highlight.js';
import { List } from './list.js';
import { offsetOf, rowsOf } from './rows.js';
import { spread } from './values.js';

/** @import { Child } from './dom.js' */
/** @import { File, Func, Model } from './model.js' */
/** @import { Listing, Row } from './rows.js' */

// How much of a line is shown. Generated code can have lines of megabytes.
const longest = 500;
const token = /[a-z]+|&&=?|\|\|=?|\?\?=?|\?\.|[?=]/y;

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
   * @param {(line: number, column?: number) => void} onMove
   */
  constructor(model, file, listing, onMove) {
    this.#model = model;
    this.#file = file;
    this.#listing = listing;
    this.#rows = rowsOf(file, listing);
    this.#colors = new Highlighter(listing.text, file.name);
    this.#hottest = Object.entries(listing.cpu_ns ?? {}).reduce((most, [line, ns]) => (ns > most.ns ? { line: Number(line), ns } : most), { line: 0, ns: 0 });

    const timed = this.#hottest.ns > 0;
    const titles = h('div.gutter', h('span', 'Bias'), h('span', 'Evidence'), h('span.figure', 'Times'), timed && [
      set(h('span.figure', 'CPU under'), { title: "Time in a function, or in the code that a decision's outcomes enclose" }),
      set(h('span.figure.time', 'CPU here'), { title: 'Time on the line, callees included' }),
    ]);
    const header = h('div.row.header', set(titles, { role: 'columnheader' }));
    this.list = new List({
      label: file.name, rowHeight: 21, header: set(header, { role: 'row' }),
      render: (i) => this.#render(i),
      onSelect: (i) => {
        const row = this.#rows[i];
        this.#describe(row);
        onMove(row.line, (row.decision ?? row.site)?.column);
      },
    });
    const { element } = this.list;
    element.classList.add('code');
    const digits = String(this.#rows.at(-1)?.line ?? 0).length;
    const bias = file.decisions.some((decision) => estimated(decision.evidence)) ? 204 : 176;
    element.style.setProperty('--gutter', `${bias}px 56px ${file.bound ? 76 : 52}px ${timed ? '62px 64px' : ''} ${digits * 7 + 4}px 3px`);
    element.addEventListener('keydown', (event) => this.#press(event));
  }

  /** Shows the rows, from the line with the most time. The list must be in the page. */
  start() {
    this.list.reset(this.#rows.length);
    this.goTo(this.#hottest.line || (this.#file.decisions[0]?.line ?? 1));
  }

  /** Selects what stands at a place, or else the nearest row after it. Line 0 changes nothing. */
  goTo(line = 0, column = 0) {
    if (!(line > 0)) return;
    const exact = column ? this.#rows.findIndex((row) => row.line === line && (row.decision ?? row.site)?.column === column) : -1;
    this.list.select(exact >= 0 ? exact : this.#rows.findIndex((row) => row.line >= line) >>> 0, true);
  }

  /**
   * Marks the lines that match, goes to the nearest, and returns how it went.
   * @param {string} query
   */
  find(query) {
    const matches = matcher(query);
    const text = (/** @type {Row} */ row) =>
      row.end ? (row.extra ? '' : this.#listing.text.slice(row.start, row.end)) : (row.decision?.label ?? row.site?.text ?? row.func?.function ?? '');
    const line = /^:(\d*)$/.exec(query);
    this.#found = new Set(line || !query.trim() ? [] : this.#rows.flatMap((row, i) => (matches(text(row)) ? i : [])));
    this.list.refresh();
    if (line) this.goTo(Number(line[1]));
    return line || !query.trim() ? '' : this.findNext(this.#found.has(this.list.selected) ? 0 : 1);
  }

  /** @param {number} step */
  findNext(step) {
    if (!this.#found.size) return 'No match';
    if (step) this.#seek(step, (_, i) => this.#found.has(i));
    return `${grouped([...this.#found].indexOf(this.list.selected) + 1)} of ${grouped(this.#found.size)}`;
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
      counted && (counted.unseen && !counted.bound ? absence(this.#model.report.whole, this.#file.watched) : `${count(counted.count, counted, true)} times`),
      ns && `${duration(ns)} of CPU with its callees, ${percent(ns, this.#model.report.cpu_ns)} of all`,
    ];
    const plain = () => [h('div.title', h('b', `Line ${line}`), about.filter(Boolean).join(' · ')), h('p', 'Press ', h('kbd', 'n'), ' for the next decision, or ', h('kbd', 'u'), ' for the next code not seen.')];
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
    const time = h('span.figure.time', ns > 0 && duration(ns));
    time.style.setProperty('--part', `${ns && (100 * ns) / this.#hottest.ns}%`);
    const within = decision ? decision.cpu : (clause?.outcome ?? row.func)?.cpu_ns;
    const under = this.#enclosed.findIndex((ranges) => ranges.some((first, i) => i % 2 === 0 && first <= line && line <= ranges[i + 1]));
    const gutter = h('div.gutter',
      decision ? leaning(decision) : site ? spread(site) : clause ? clauseShare(clause) : row.func ? calls(row.func) : h('span'),
      decision ? evidenceTag(decision.evidence) : h('span'),
      h(counted?.unseen ? 'span.figure.unseen-text' : decision ? 'span.figure' : 'span.figure.faint',
        decision ? times(decision) : site ? abridged(site.count) : counted && count(counted.count, counted)),
      this.#hottest.ns > 0 && [h('span.figure', !!within && duration(within)), time],
      h('span.figure.number', !row.extra && String(line)), h(under < 0 ? 'span.stripe' : `span.stripe.${way(under)}`));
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

/** @param {Func} func */
const missed = ({ unseen, ignored }) => unseen && !ignored;

/** @param {Func} func */
function calls(func) {
  return h(missed(func) ? 'span.unseen-text' : 'span.faint', `${count(func.calls, func)} ${func.calls === 1 ? 'call' : 'calls'}`);
}

/** @param {NonNullable<Row['clause']>} clause */
function clauseShare({ decision, outcome }) {
  const key = h('span.key', h(`i.swatch.${way(decision.outcomes.indexOf(outcome))}`));
  return h('span.leaning.faint', decision.total > 0 && [key, clipped('span', `${share(decision, outcome.share ?? 0)} ${outcome.name}`)]);
}
