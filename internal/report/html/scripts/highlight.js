// Colors Go and JavaScript. It only guesses at tokens, which is harmless: the text is never changed.

import { h } from './dom.js';

const both = 'break case const continue default else for if import return switch var';
const keywords = {
  go: new Set(`${both} chan defer fallthrough func go goto interface map package range select struct type`.split(' ')),
  js: new Set(
    `${both} async await catch class delete do enum export extends finally function in instanceof interface let new of static this throw try typeof void while yield`.split(' '),
  ),
};
const constants = new Set(['true', 'false', 'nil', 'null', 'undefined', 'iota']);

// A slash that follows an operator begins a regular expression, whose quotes open no string.
const opener = /\/\/|\/\*|["'`]|(?<=[(,=:!&|?] ?|return )\/|[\w$]+/g;
/** @type {Record<string, RegExp>} What ends a token. An escape is passed over. */
const closers = { '//': /$/gm, '/*': /\*\//g, '"': /\\[^]|"|$/gm, "'": /\\[^]|'|$/gm, '`': /\\[^]|`/g, '/': /\\.|\/|$/gm, raw: /`/g };

export class Highlighter {
  #text;
  /** @type {{start: number, end: number, kind: string}[]} */
  #tokens = [];

  /**
   * @param {string} text
   * @param {string} fileName
   */
  constructor(text, fileName) {
    this.#text = text;
    const language = fileName.endsWith('.go') ? 'go' : 'js';
    opener.lastIndex = 0;
    for (let found; (found = opener.exec(text)); ) {
      const [word, start] = [found[0], found.index];
      let kind = '';
      if (Object.hasOwn(closers, word) && word !== 'raw') {
        opener.lastIndex = close(text, opener.lastIndex, closers[word === '`' && language === 'go' ? 'raw' : word]);
        kind = word.length === 2 ? 'comment' : 'string';
      } else if (keywords[language].has(word) && text[start - 1] !== '.') {
        kind = 'keyword';
      } else if (constants.has(word) || /^\d/.test(word)) {
        kind = 'constant';
      }
      if (kind) this.#tokens.push({ start, end: opener.lastIndex, kind });
    }
  }

  /**
   * Returns the text between two offsets, colored.
   * @param {number} start
   * @param {number} end
   */
  slice(start, end) {
    const tokens = this.#tokens;
    let i = 0;
    for (let high = tokens.length; i < high; ) {
      const middle = (i + high) >> 1;
      if (tokens[middle].end <= start) i = middle + 1;
      else high = middle;
    }
    /** @type {import('./dom.js').Child[]} */
    const parts = [];
    for (; i < tokens.length && tokens[i].start < end; i++) {
      const [from, to] = [Math.max(tokens[i].start, start), Math.min(tokens[i].end, end)];
      parts.push(this.#text.slice(start, from), h(`span.${tokens[i].kind}`, this.#text.slice(from, to)));
      start = to;
    }
    return [...parts, this.#text.slice(start, end)];
  }
}

/**
 * Returns where a token ends.
 * @param {string} text
 * @param {number} from
 * @param {RegExp} closer
 */
function close(text, from, closer) {
  closer.lastIndex = from;
  for (let found; (found = closer.exec(text)); ) {
    if (!found[0].startsWith('\\')) return closer.lastIndex;
  }
  return text.length;
}
