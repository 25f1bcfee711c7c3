// Leads from rewritten code back to the code that the runtime was to be given.
// Package instrument writes the undo that does so.
'use strict';

const { parse, stringify } = JSON;

/**
 * Offsets are into the rewritten code.
 * @typedef {object} Undo
 * @property {number[]} edits Two numbers for each: how far after the one before it starts, and its length.
 * @property {Record<number, string>} was The text that an edit stands in place of, by its index.
 * @property {[number, number][]} [functions] Their starts and ends, on Bun.
 * @property {[number, number][]} [classes]
 */

/** @typedef {{start: number, end: number, was: string}} Edit */

/** Matches the global and the counter in either form of a site. */
const site = /(\$b[0-9a-f]{12})(?:\(|\.n\[)([\de]+)/g;
/** V8 ends a line at each of these. */
const lineEnd = /\r\n|[\n\r\u2028\u2029]/g;

/** One rewritten file. Nothing is worked out before it is asked for. */
class Rewritten {
  #text;
  /** @type {Undo | undefined} */
  #undo;
  /** @type {Edit[] | undefined} */
  #edits;
  /** @type {number[] | undefined} */
  #sites;
  /** @type {number[] | undefined} */
  #lineStarts;

  /**
   * @param {string} global
   * @param {string} code
   * @param {string} undo
   * @param {number[]} [sites] Stands in for code that another thread has.
   */
  constructor(global, code, undo, sites) {
    this.global = global;
    this.code = code;
    this.#text = undo;
    this.#sites = sites;
  }

  /** @returns {Undo} */
  get undo() {
    return (this.#undo ??= parse(this.#text));
  }

  /** Where each counter is first named. */
  get sites() {
    if (!this.#sites) {
      const sites = (this.#sites = /** @type {number[]} */ ([]));
      for (const found of this.code.matchAll(site)) {
        if (found[1] === this.global) sites[Number(found[2])] ??= found.index;
      }
    }
    return this.#sites;
  }

  get edits() {
    if (!this.#edits) {
      const { edits, was } = this.undo;
      this.#edits = [];
      for (let i = 0, end = 0; i < edits.length; i += 2) {
        const start = end + edits[i];
        end = start + edits[i + 1];
        this.#edits.push({ start, end, was: was[i / 2] ?? '' });
      }
    }
    return this.#edits;
  }

  /**
   * Gives the index of the first edit that ends after an offset.
   * @param {number} offset
   */
  editAfter(offset) {
    let [low, high] = [0, this.edits.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.edits[middle].end > offset) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /**
   * Takes the edits out of a part of the code. The runtime may have blanked out its types.
   * @param {string} text
   * @param {number} start Its offset.
   */
  restore(text, start) {
    let [restored, done] = ['', 0];
    for (let i = this.editAfter(start); this.edits[i]?.start < start + text.length; i++) {
      const edit = this.edits[i];
      // Nothing tells the parts of a loop's moved pattern from what was added to them.
      if (edit.start < start) return text;
      restored += text.slice(done, edit.start - start) + edit.was;
      done = edit.end - start;
    }
    return restored + text.slice(done);
  }

  /**
   * Gives a line of the code, from 1, and its offset.
   * @param {number} number
   */
  line(number) {
    this.#lineStarts ??= [0, ...Array.from(this.code.matchAll(lineEnd), (end) => end.index + end[0].length)];
    const start = this.#lineStarts[number - 1] ?? this.code.length;
    return { start, text: this.code.slice(start, this.#lineStarts[number]).replace(lineEnd, '') };
  }
}

/** @typedef {Rewritten} File */

/** @type {Record<string, Rewritten | undefined>} */
const byGlobal = Object.create(null);
/** @type {Record<string, Rewritten | undefined>} The latest form of each file. */
const byPath = Object.create(null);

/**
 * @param {string} path
 * @param {string} global
 * @param {string} code
 * @param {string} undo Empty if there is none.
 */
function keepOriginal(path, global, code, undo) {
  if (undo) byPath[path] = byGlobal[global] ??= new Rewritten(global, code, undo);
}

/**
 * Gives one word from which another thread can restore a file's functions.
 * @param {string} global
 */
function portableOriginal(global) {
  const file = byGlobal[global];
  return file ? Buffer.from(stringify([stringify(file.undo), file.sites])).toString('base64url') : '';
}

/**
 * @param {string} global
 * @param {string | undefined} portable
 */
function adoptOriginal(global, portable) {
  if (!portable) return;
  const [undo, sites] = parse(Buffer.from(portable, 'base64url').toString());
  byGlobal[global] = new Rewritten(global, '', undo, sites);
}

/**
 * Finds the file that a text is from, by the first site in it.
 * @param {string} text
 * @returns {{file: Rewritten, offset: number, index: number} | undefined} That site's offset in the file, and its index in the text.
 */
function locate(text) {
  for (const found of text.matchAll(site)) {
    const file = byGlobal[found[1]];
    const offset = file?.sites[Number(found[2])];
    if (file && typeof offset === 'number') return { file, offset, index: found.index };
  }
  return undefined;
}

/**
 * @param {string} name A script's path or URL.
 */
function fileNamed(name) {
  return byPath[name.startsWith('file:///') ? decodeURIComponent(name.slice('file://'.length).replace(/[?#].*/, '')) : name];
}

module.exports = { keepOriginal, portableOriginal, adoptOriginal, locate, fileNamed };
