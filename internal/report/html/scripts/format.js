// Figures as text. They read as in the text report.

const digits = new Intl.NumberFormat('en-US');

/**
 * Returns all the digits of a count, or three if a JavaScript number cannot hold them all.
 * @param {number} n
 */
export function grouped(n) {
  return Number.isSafeInteger(n) ? digits.format(n) : abridged(n);
}

/**
 * Returns three digits of a large count: 1.23M. It rounds down, so that a lower bound stays one.
 * @param {number} n
 * @returns {string}
 */
export function abridged(n) {
  const whole = BigInt(Math.floor(n)).toString();
  if (n < 10_000) return digits.format(Number(whole));
  const unit = ' kMGTPEZ'[Math.floor((whole.length - 1) / 3)];
  const point = whole.length % 3;
  return (point ? `${whole.slice(0, point)}.${whole.slice(point, 3)}` : whole.slice(0, 3)) + unit;
}

/**
 * Returns three digits of a large count, rounded up, so that an upper bound stays one.
 * @param {number} n
 */
export function ceiling(n) {
  const step = n < 10_000 ? 1 : 10 ** (Math.floor(Math.log10(n)) - 2);
  return abridged(Math.ceil(n / step) * step);
}

/** @param {number} n */
export const margin = (n) => `±${ceiling(n)}`;

/**
 * Never rounds to all or nothing: "always" and "never" are findings.
 * @param {number} part
 */
export function percent(part, whole = 1) {
  if (part <= 0 || whole <= 0) return '0%';
  if (part >= whole) return '100%';
  const share = Math.round((100 * part) / whole);
  return share < 1 ? '<1%' : share > 99 ? '>99%' : `${share}%`;
}

/**
 * Returns an interval of shares, rounded outwards.
 * @param {number} low
 * @param {number} high
 */
export function interval(low, high) {
  const scale = high - low < 0.02 ? 10 : 1;
  return `${Math.floor(low * 100 * scale) / scale}–${Math.ceil(high * 100 * scale) / scale}%`;
}

/** @param {number} ns */
export function duration(ns) {
  if (ns <= 0) return '0s';
  if (ns < 0.1) return '<0.1ns';
  if (ns >= 100e9) {
    const seconds = Math.round(ns / 1e9);
    const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
    return hours ? `${hours}h${minutes}m` : `${minutes}m${seconds % 60}s`;
  }
  let unit = 0;
  for (; ns >= 999.5; unit++) ns /= 1000;
  return Number(ns.toPrecision(3)) + ['ns', 'µs', 'ms', 's'][unit];
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function plural(n, noun) {
  return `${grouped(n)} ${noun}${n === 1 ? '' : 's'}`;
}

/**
 * Drops the folders of an import path: "http.(*conn).serve".
 * @param {string} name
 */
export function shortName(name) {
  const qualifier = name.split(/[([< ]/, 1)[0];
  const slash = qualifier.lastIndexOf('/');
  return slash >= 0 && qualifier.includes('.', slash) ? name.slice(slash + 1) : name;
}

/**
 * Drops qualifiers from the front of a function's name until it fits, or only its own name is left.
 * @param {string} name
 * @param {number} room In characters.
 */
export function unqualified(name, room) {
  // A closure's number says nothing without the function that it is in.
  const qualifier = /^(?:[\w$]+|\([^()]*\))(?:\.|::)(?!func\d|gowrap\d|\d)/;
  while (name.length > room && qualifier.test(name)) name = name.replace(qualifier, '');
  return name;
}

/**
 * Returns the CSS width in which each of some figures fits.
 * @param {string[]} figures
 */
export function widthOf(figures) {
  return `${figures.reduce((most, figure) => Math.max(most, figure.length), 0) + 1}ch`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

// Controls and direction overrides, which could make text read as something it is not.
const unprintable = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029]/gu;

/**
 * Spells out the characters that a browser would obey rather than show. U+001A stands for
 * a byte of source that is not UTF-8.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(unprintable, (c) => (c === '\x1a' ? '\ufffd' : '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0')));
}
