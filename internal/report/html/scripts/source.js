// The source view: the files, and one of them with its figures beside it.

import { Code, lineIn } from './code.js';
import { clipped, fill, h, matcher, menu, nothing, searchBox, set, tail } from './dom.js';
import { covered, meter } from './evidence.js';
import { filesNamed, noSuchFile } from './files.js';
import { baseName, duration, percent } from './format.js';
import { List } from './list.js';
import { advance, excuse, remember } from './route.js';
import { unpack } from './unpack.js';

/** @import { File, Model } from './model.js' */

const remedy = 'Check out the version that was profiled, and name its folder with --source.';

/** @type {Record<string, string>} Why a file has no text. */
const reasons = {
  missing: `The source was not found. ${remedy}`,
  unread: 'The source was missing during the recording, or was not that of the binary.',
  changed: `The source has changed since it was profiled, so the figures would not fit it. ${remedy}`,
  refused: 'The source is left out: a report holds only files that are named as Go, JavaScript, C, C++ or Rust source is.',
  'too much': 'The source is left out: the report holds 256 MiB of it already.',
};

/** @type {{id: string, title: string, weight: (file: File) => number}[]} */
const orders = [
  { id: 'cpu', title: 'Most CPU first', weight: (file) => file.cpu_ns },
  { id: 'name', title: 'By name', weight: () => 0 },
  { id: 'unseen', title: 'Most not seen first', weight: ({ lines }) => lines.total - lines.seen },
];

export class SourceView {
  #model;
  /** @type {File[]} */
  #shown = [];
  /** @type {File | undefined} */
  #file;
  /** @type {Code | undefined} */
  #code;
  /** Settles once the file is shown. */
  #opening = Promise.resolve();
  #usualOrder;
  #filter = searchBox('Filter files', () => this.#relist('filter'), (event) => {
    if (event.key === 'ArrowDown') return this.#files.focus();
    if (event.key === 'Enter' && !this.#shown.length) return;
    if (event.key === 'Enter') this.#files.select(Math.max(this.#files.selected, 0));
    this.#focusCode();
  });
  #order = menu('Order of files', orders.map((order) => order.title), () => this.#relist());
  #files = new List({
    label: 'Files', rowHeight: 44,
    render: (i) => this.#fileRow(this.#shown[i]),
    onSelect: (i) => {
      if (this.#shown[i] === this.#file) return;
      this.#search.value = '';
      this.#opening = this.#open(this.#shown[i]);
      advance(this.#state(), 'file');
    },
    onOpen: () => this.#focusCode(),
  });
  #noFiles = h('p.explanation');
  #found = set(h('span.faint'), { role: 'status' });
  #search = searchBox('Find text, or :line', (text) => {
    // The step comes before the search moves the selection, so that Back returns to where that was.
    advance(this.#state(), 'search');
    fill(this.#found, this.#code?.find(text));
  }, (event) => {
    const line = lineIn(this.#search.value);
    if (event.key === 'Enter') fill(this.#found, line === undefined ? this.#code?.findNext(event.shiftKey ? -1 : 1) : this.#code?.find(this.#search.value));
    if (event.key !== 'Enter' || line) this.#code?.list.focus();
  });
  #title = h('div.title');
  #pane = h('div.pane');

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
    this.#usualOrder = orders[model.report.cpu_ns ? 0 : 1];
    this.element = h('section.source',
      h('div.files', model.files.length > 8 && h('div.tools', this.#filter, this.#order), this.#noFiles, this.#files.element),
      h('div.pane', h('div.tools', this.#title, this.#found, this.#search), this.#pane));
    this.element.addEventListener('keydown', (event) => {
      if (event.key !== 'f' || event.target !== this.#code?.list.element || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (this.#filter.isConnected) this.#filter.select();
      (this.#filter.isConnected ? this.#filter : this.#files).focus();
    });
  }

  /** @param {URLSearchParams} state */
  async show(state) {
    const { files } = this.#model;
    this.#filter.value = this.#filter.isConnected ? (state.get('filter') ?? '') : '';
    this.#order.selectedIndex = orders.indexOf(orders.find(({ id }) => id === state.get('order')) ?? this.#usualOrder);
    this.#search.value = state.get('q') ?? '';
    const name = state.get('file');
    const named = name ? filesNamed(files, name, state.get('version') ?? '') : [this.#file ?? this.#matching()[0] ?? files[0]];
    if (named.length !== 1) return this.#refuse(state);
    const [file] = named;
    if (file !== this.#file) this.#opening = this.#open(file);
    this.#listFiles();
    await this.#opening;
    if (file !== this.#file || !this.#code) return;
    const [line, column] = [Number(state.get('line') ?? 0), Number(state.get('column'))];
    if (this.#code.goTo(line, column) === false) excuse(`The link names line ${state.get('line')}, which this report does not have of ${file.path}.`);
    fill(this.#found, this.#code.find(this.#search.value, line > 0));
    this.#remember();
    this.#code.list.focus();
  }

  #state() {
    const { id } = orders[this.#order.selectedIndex];
    return {
      file: this.#file?.name, version: this.#file?.version, ...this.#code?.place,
      q: this.#search.value, filter: this.#filter.value, order: id === this.#usualOrder.id ? '' : id,
    };
  }

  #remember() {
    if (!this.element.hidden) remember(this.#state());
  }

  /**
   * Opens no file, rather than another than the link means.
   * @param {URLSearchParams} state
   */
  #refuse(state) {
    this.#file = this.#code = undefined;
    this.#listFiles();
    fill(this.#title);
    fill(this.#found);
    fill(this.#pane, noSuchFile(this.#model.files, state));
    (this.#pane.querySelector('a') ?? this.#files).focus();
  }

  async #focusCode() {
    await this.#opening;
    this.#code?.list.focus();
  }

  /** @param {string} [kind] */
  #relist(kind) {
    this.#listFiles();
    advance(this.#state(), kind);
  }

  #matching() {
    const matches = matcher(this.#filter.value);
    const { weight } = orders[this.#order.selectedIndex];
    return this.#model.files.filter((file) => matches(file.name)).sort((a, b) => weight(b) - weight(a));
  }

  #listFiles() {
    this.#shown = this.#matching();
    fill(this.#noFiles, !this.#shown.length && 'No file matches.');
    this.#files.reset(this.#shown.length);
    const open = this.#shown.findIndex((file) => file === this.#file);
    if (open >= 0) this.#files.select(open);
  }

  /** @param {File} file */
  #fileRow(file) {
    const { cpu_ns: cpu } = this.#model.report;
    const base = baseName(file.path);
    const about = [file.path.slice(0, -base.length - 1), file.source !== 'found' && (file.source === 'changed' ? 'changed' : 'no source'), file.version?.slice(0, 8)];
    return h('div', clipped('div', base, file.name), h('div.figure', file.cpu_ns > 0 && `${percent(file.cpu_ns, cpu)} CPU`),
      about.some(Boolean) ? tail('div', about.filter(Boolean).join(' · ')) : clipped('div', branchesSeen(file)),
      h('div', file.cpu_ns > 0 && meter(file.cpu_ns / cpu, 'time')));
  }

  /** @param {File} file */
  async #open(file) {
    this.#file = file;
    this.#code = undefined;
    const listing = await unpack(`listing${file.index}`).catch(() => undefined);
    if (this.#file !== file) return; // the reader has moved on
    const facts = [
      file.version && `version ${file.version.slice(0, 8)}`,
      branchesSeen(file),
      file.watched && !this.#model.report.whole && `watched for ${duration(file.watched)}`,
    ];
    fill(this.#title, tail('code', file.name), h('span.faint.clip', facts.filter(Boolean).join(' · ')));
    fill(this.#found);
    if (!listing) {
      fill(this.#pane, nothing('This file cannot be shown', 'Its part of the report is damaged.'));
      return;
    }
    this.#code = new Code(this.#model, file, listing, () => this.#remember());
    const reason = reasons[file.source];
    fill(this.#pane, reason && h('p.caution', reason, ' Below is what the profile itself holds.'), this.#code.list.element, this.#code.detail);
    this.#code.start();
  }
}

/** @param {File} file */
function branchesSeen({ outcomes }) {
  return outcomes.seen + outcomes.unseen > 0 ? `${covered(outcomes)} of branches seen` : '';
}
