// Has V8's own coverage speak of the code as it was before it got sites. c8 and `node --test` read
// it from the files that Node writes, and Jest and Vitest ask the inspector. All of them lay its
// offsets over the text that they know, and would count each site as a branch.
'use strict';

const { Dir, readdirSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { threadId } = require('node:worker_threads');
const { fileNamed } = require('./originals.cjs');
const { before, replace } = require('./wrap.cjs');

const { parse, stringify } = JSON;

/** @typedef {import('node:inspector').Profiler.ScriptCoverage} ScriptCoverage */
/** @typedef {import('node:inspector').Profiler.CoverageRange} Range */
/** @typedef {{range: Range, cut: boolean}} Block */
/** @typedef {{lineLengths?: number[], data?: {mappings?: string}}} CachedMap */

function hook() {
  if (!process.features.inspector) return;
  hookInspector();
  const folder = process.env.NODE_V8_COVERAGE;
  if (folder) hookExit(folder);
  if (/test-coverage|config-file/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`)) hookListing();
}

/** Node's test runner may read the files of its own process, from a folder that it has yet to choose. */
function hookListing() {
  const listed = new WeakSet();
  before(Dir.prototype, 'readSync', (_, folder) => {
    if (folder.path !== process.env.NODE_V8_COVERAGE || listed.has(folder)) return;
    listed.add(folder);
    restoreFiles(folder.path);
  });
}

function hookInspector() {
  before(require('node:inspector').Session.prototype, 'post', (args) => {
    const callback = args.at(-1);
    if (args[0] !== 'Profiler.takePreciseCoverage' || typeof callback !== 'function') return;
    args[args.length - 1] = (/** @type {Error | null} */ error, /** @type {{result: ScriptCoverage[]} | undefined} */ answer) => {
      answer?.result.forEach(restoreScript);
      callback(error, answer);
    };
  });
}

/**
 * Node writes its file when no JavaScript can run any more. Taking the coverage just
 * before that leaves nothing of the program's for it to write.
 * @param {string} folder
 */
function hookExit(folder) {
  const { takeCoverage } = require('node:v8');
  function take() {
    takeCoverage();
    restoreFiles(folder);
  }
  before(process, 'reallyExit', take);
  before(process, '_kill', ([pid, signal]) => pid === process.pid && signal && take());
  replace(process, 'emit', {
    apply(target, receiver, args) {
      try {
        return Reflect.apply(target, receiver, args);
      } finally {
        if (args[0] === 'exit') take();
      }
    },
  });
}

const afterAnyPid = '99999999';
let restoredFiles = 0;

/**
 * A file that is restored gets a new name, so that none is restored twice or written over. It sorts
 * after the files that Node has yet to write, since c8 takes each source map from the last that has it.
 * @param {string} folder
 */
function restoreFiles(folder) {
  try {
    for (const name of readdirSync(folder)) {
      if (!name.startsWith(`coverage-${process.pid}-`) || !name.endsWith(`-${threadId}.json`)) continue;
      const path = `${folder}/${name}`;
      /** @type {{result: ScriptCoverage[], 'source-map-cache'?: Record<string, CachedMap>}} */
      const coverage = parse(readFileSync(path, 'utf8'));
      coverage.result.forEach(restoreScript);
      for (const [url, cached] of Object.entries(coverage['source-map-cache'] ?? {})) restoreMap(url, cached);
      writeFileSync(path, stringify(coverage));
      renameSync(path, `${folder}/${name.replace('-', `-${afterAnyPid}${++restoredFiles}0`)}`);
    }
  } catch {
    // Node could not write there either, and has said so.
  }
}

/**
 * Gives the function that leads from offsets in a file's rewritten code to those in its original.
 * @param {import('./originals.cjs').File} file
 */
function unshifter(file) {
  const { edits } = file;
  const added = [0];
  for (const { start, end, was } of edits) added.push(added[added.length - 1] + end - start - was.length);
  return (/** @type {number} */ offset) => {
    const next = file.editAfter(offset);
    return Math.min(offset, edits[next]?.start ?? offset) - added[next];
  };
}

/** @param {ScriptCoverage} script */
function restoreScript(script) {
  const file = fileNamed(script.url);
  if (!file?.code) return;
  const [unshift, original] = [unshifter(file), file.restore(file.code, 0)];
  const restore = (/** @type {Range} */ range) => ({ ...range, startOffset: unshift(range.startOffset), endOffset: unshift(range.endOffset) });
  for (const covered of script.functions) {
    /** @type {Block[]} */
    const blocks = [];
    for (const range of covered.ranges.slice(1)) {
      const block = restore(range);
      const text = original.slice(block.startOffset, block.endOffset);
      const endsAtSite = unshift(range.endOffset - 1) === block.endOffset || unshift(range.endOffset + 1) === block.endOffset;
      // One that is left with no code was of sites alone.
      if (/[^\s;}]/.test(text)) blocks.push({ range: block, cut: endsAtSite && range.count > 0 && /^\s+(?!\s|else\b)/.test(text) });
    }
    const whole = restore(covered.ranges[0]);
    covered.ranges = joined(whole, uncut(whole, blocks));
  }
}

/**
 * What follows a statement that may leave is a block up to the next one, and a site has begun one too soon.
 * @param {Range} whole A function's.
 * @param {Block[]} blocks
 */
function uncut(whole, blocks) {
  const open = [whole];
  return blocks.map(({ range, cut }, i) => {
    while (open.length > 1 && open[open.length - 1].endOffset <= range.startOffset) open.pop();
    if (cut) {
      let next = i + 1;
      while (blocks[next]?.range.startOffset < range.endOffset) next++;
      range.endOffset = Math.min(open[open.length - 1].endOffset, whole.endOffset - '}'.length, blocks[next]?.range.startOffset ?? Infinity);
    }
    open.push(range);
    return range;
  });
}

/**
 * V8 lists no block that has the count of the one around it, or of the one that it touches.
 * Some were listed only because a site lay between.
 * @param {Range} whole A function's.
 * @param {Range[]} blocks Nested or disjoint, in the order of their starts.
 */
function joined(whole, blocks) {
  const [ranges, open] = [[whole], [whole]];
  for (const block of blocks) {
    let previous;
    while (open.length > 1 && open[open.length - 1].endOffset <= block.startOffset) previous = open.pop();
    if (previous?.endOffset === block.startOffset && previous.count === block.count) {
      previous.endOffset = block.endOffset;
      open.push(previous);
    } else if (block.count !== open[open.length - 1].count) {
      ranges.push(block);
      open.push(block);
    }
  }
  return ranges;
}

const digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
/** Matches the first number of each segment in a line of a source map, which is the step to its column. */
const columnStep = /(?<=^|,)[g-z0-9+/]*[A-Za-f]/g;

/**
 * Node has kept the map that allows for the sites, and the lengths of the lines that hold them.
 * @param {string} url
 * @param {CachedMap} cached
 */
function restoreMap(url, { lineLengths, data }) {
  const file = fileNamed(url);
  if (!file?.code || !lineLengths || !data?.mappings) return;
  const unshift = unshifter(file);
  const columnIn = (/** @type {number} */ line, /** @type {number} */ column) => {
    const { start } = file.line(line + 1);
    return unshift(start + column) - unshift(start);
  };
  lineLengths.forEach((length, line) => (lineLengths[line] = columnIn(line, length)));
  data.mappings = data.mappings.split(';').map((segments, line) => {
    let [column, restored] = [0, 0];
    return segments.replace(columnStep, (step) => {
      const previous = restored;
      column += [...step].reduceRight((value, digit) => value * 32 + (digits.indexOf(digit) % 32), 0) / 2;
      restored = columnIn(line, column);
      return spell(2 * (restored - previous));
    });
  }).join(';');
}

/**
 * @param {number} value
 * @returns {string}
 */
function spell(value) {
  return value < 32 ? digits[value] : digits[32 + (value % 32)] + spell(value >> 5);
}

module.exports = { hook };
