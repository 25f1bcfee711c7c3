// Lays out a file as rows of one height: a row for each line, and one more for each further
// thing that stands on it.

/** @import { Decision, File, Func, Outcome, ValueSite } from './model.js' */

/**
 * What the page holds of a file. Package report describes it.
 * @typedef {object} Listing
 * @property {string} text
 * @property {Line[]} lines
 * @property {Record<number, number>} [cpu_ns]
 * @property {number[][][]} encloses
 * @property {number[]} ends
 */

/** @typedef {{line: number, count: number, evidence: string, bound?: number, unseen?: boolean, seen?: boolean, at_most?: boolean}} Line */

/**
 * @typedef {object} Row
 * @property {number} line
 * @property {boolean} [extra] The line's text is in a row above.
 * @property {number} start Where the line's text begins and ends in the listing's.
 * @property {number} end
 * @property {Line} [counted]
 * @property {Func} [func] A function that begins on the line.
 * @property {Decision} [decision]
 * @property {ValueSite} [site]
 * @property {{decision: Decision, outcome: Outcome}} [clause] The clause of a switch whose block begins on the line.
 */

/**
 * Without the source, there are rows only for the lines that the profile itself can describe.
 * @param {File} file
 * @param {Listing} listing
 */
export function rowsOf(file, listing) {
  /** @type {Map<number, Row>} */
  const lines = new Map();
  const { text } = listing;
  // A line ends at "\n" alone, as in the profile.
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf('\n', start) >>> 0;
    const line = lines.size + 1;
    lines.set(line, { line, start, end: Math.min(text[end - 1] === '\r' ? end - 1 : end, text.length) });
    start = end + 1;
  }
  const rowAt = (/** @type {number} */ line) => {
    const row = lines.get(line) ?? { line, start: 0, end: 0 };
    lines.set(line, row);
    return row;
  };

  for (const func of file.funcs) rowAt(func.line).func ??= func;
  if (!text) for (const line of Object.keys(listing.cpu_ns ?? {})) rowAt(Number(line));
  /** @type {Row[]} */
  const extras = [];
  const byColumn = (/** @type {{column: number}} */ a, /** @type {{column: number}} */ b) => a.column - b.column;
  for (const thing of [...file.decisions.toSorted(byColumn), ...file.values.toSorted(byColumn)]) {
    const row = rowAt(thing.line);
    const part = 'outcomes' in thing ? { decision: thing } : { site: thing };
    if (row.decision || part.site || (!text && row.func)) extras.push({ line: row.line, start: row.start, end: row.end, extra: true, ...part });
    else Object.assign(row, part);
  }
  file.decisions.forEach((decision, i) => {
    if (decision.kind !== 'switch' && decision.kind !== 'select') return;
    decision.outcomes.forEach((outcome, j) => {
      const row = lines.get(listing.encloses[i]?.[j]?.[0]);
      if (row && outcome.name !== 'no match') row.clause = { decision, outcome };
    });
  });
  for (const counted of listing.lines) {
    const row = lines.get(counted.line);
    if (row) row.counted = counted;
  }
  return [...lines.values(), ...extras].sort((a, b) => a.line - b.line);
}

/**
 * Returns the offset in a text of a column, which counts bytes of UTF-8 from 1.
 * @param {string} text
 * @param {Row} row
 * @param {number} column
 * @param {number} limit How far into the line to look.
 */
export function offsetOf(text, { start, end }, column, limit) {
  let offset = start;
  for (let bytes = 1; bytes < column; offset++) {
    if (offset >= Math.min(end, start + limit)) return undefined;
    const unit = text.charCodeAt(offset);
    bytes += unit < 0x80 ? 1 : unit < 0x800 || (unit & 0xf800) === 0xd800 ? 2 : 3;
  }
  return offset;
}
