// The source view: the files, and one of them with its figures beside it.

import { Code } from './code.js';
import { clipped, fill, h, matcher, menu, nothing, searchBox, set } from './dom.js';
import { covered, meter } from './evidence.js';
import { baseName, duration, percent } from './format.js';
import { List } from './list.js';
import { remember } from './route.js';
import { unpack } from './unpack.js';

/** @import { File, Model } from './model.js' */

const remedy = 'Check out the version that was profiled, and name its folder with --source.';

/** @type {Record<string, string>} Why a file has no text. */
const excuses = {
  missing: `The source was not found. ${remedy}`,
  changed: `The source has changed since it was profiled, so the figures would not fit it. ${remedy}`,
  refused: 'The source is left out: a report holds only files that are named as Go or JavaScript source is.',
  'too much': 'The source is left out: the report holds 256 MiB of it already.',
};

export class SourceView {
  #model;
  /** @type {File[]} */
  #shown = [];
  /** @type {File | undefined} */
  #file;
  /** @type {Code | undefined} */
  #code;
  #filter = searchBox('Filter files', () => this.#listFiles(), (event) => {
    if (event.key === 'Enter') this.#files.select(Math.max(this.#files.selected, 0));
    (event.key === 'ArrowDown' ? this.#files : this.#code?.list)?.focus();
  });
  #order = menu('Order of files', ['Most CPU first', 'By name', 'Most not seen first'], () => this.#listFiles());
  #files = new List({
    label: 'Files', rowHeight: 44,
    render: (i) => this.#fileRow(this.#shown[i]),
    onSelect: (i) => this.#shown[i] !== this.#file && this.#open(this.#shown[i]),
    onOpen: () => this.#code?.list.focus(),
  });
  #found = set(h('span.faint'), { role: 'status' });
  #search = searchBox('Find text, or :line', (text) => fill(this.#found, this.#code?.find(text)), (event) => {
    if (event.key === 'Enter') fill(this.#found, this.#code?.findNext(event.shiftKey ? -1 : 1));
    else this.#code?.list.focus();
  });
  #title = h('div.title');
  #pane = h('div.pane');

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
    this.#order.selectedIndex = model.report.cpu_ns ? 0 : 1;
    this.element = h('section.source',
      h('div.files', model.files.length > 8 && h('div.tools', this.#filter, this.#order), this.#files.element),
      h('div.pane', h('div.tools', this.#title, this.#found, this.#search), this.#pane));
    this.element.addEventListener('keydown', (event) => {
      if (event.key !== 'f' || event.target !== this.#code?.list.element || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      (this.#filter.isConnected ? this.#filter : this.#files).focus();
    });
  }

  /** @param {URLSearchParams} state */
  async show(state) {
    if (!this.#file) this.#listFiles();
    const name = state.get('file');
    const named = this.#model.files.find((file) => file.name === name && (file.version ?? null) === state.get('version'));
    const file = named ?? this.#file ?? this.#shown[0];
    if (file !== this.#file) await this.#open(file);
    if (file !== this.#file) return;
    if (!this.#shown.includes(file)) this.#filter.value = '';
    this.#listFiles();
    this.#code?.goTo(named ? Number(state.get('line')) : 0, Number(state.get('column')));
    this.#code?.list.focus();
  }

  #listFiles() {
    const matches = matcher(this.#filter.value);
    /** @type {((file: File) => number)[]} */
    const weights = [(file) => file.cpu_ns, () => 0, (file) => file.outcomes.unseen];
    const weight = weights[this.#order.selectedIndex];
    this.#shown = this.#model.files.filter((file) => matches(file.name)).sort((a, b) => weight(b) - weight(a));
    this.#files.reset(this.#shown.length);
    const open = this.#shown.findIndex((file) => file === this.#file);
    if (open >= 0) this.#files.select(open);
  }

  /** @param {File} file */
  #fileRow(file) {
    const { cpu_ns: cpu } = this.#model.report;
    const base = baseName(file.path);
    const about = [file.source !== 'found' && (file.source === 'changed' ? 'changed' : 'no source'), file.version?.slice(0, 8), file.path.slice(0, -base.length - 1)];
    return h('div', clipped('div', base, file.name), h('div.figure', file.cpu_ns > 0 && `${percent(file.cpu_ns, cpu)} CPU`),
      h('div.clip', about.filter(Boolean).join(' · ') || (file.outcomes.total > 0 && `${covered(file.outcomes)} of branches`)),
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
      file.outcomes.total && `${covered(file.outcomes)} of branches seen`,
      file.watched && !this.#model.report.whole && `watched for ${duration(file.watched)}`,
    ];
    fill(this.#title, clipped('code', file.name), h('span.faint.clip', facts.filter(Boolean).join(' · ')));
    this.#search.value = '';
    fill(this.#found);
    if (!listing) {
      fill(this.#pane, nothing('This file cannot be shown', 'Its part of the report is damaged.'));
      return;
    }
    const note = (/** @type {number} */ line, column = 0) => this.element.hidden || remember({ file: file.name, version: file.version, line, column });
    this.#code = new Code(this.#model, file, listing, note);
    const excuse = excuses[file.source];
    fill(this.#pane, excuse && h('p.caution', excuse, ' Below is what the profile itself holds.'), this.#code.list.element, this.#code.detail);
    this.#code.start();
  }
}
