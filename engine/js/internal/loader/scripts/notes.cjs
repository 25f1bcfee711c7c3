// Tells branchd of code that has no counters, so that no file which may have run
// uncounted is said never to have run. Package live reads these records.
'use strict';

const native = require('./native.cjs');
const { includes } = require('./pristine.cjs');

const kinds = { skipped: 3, uncounted: 16, entered: 17, stray: 18, incomplete: 19, idle: 20 };

/** Only `branchd run` speaks of files that it has not seen loaded. */
let underRun = false;
/** Bytes for this thread's strays. The charge for each one limits their number too. */
let room = 64 << 20;
const charge = 1024;

/** Starts on the records that only `branchd run` reads. */
function begin() {
  underRun = true;
  // These were preloaded before we were.
  for (const path of Object.keys(require.cache)) entered(path);
  // The parent under --watch runs only Node's own code, and may take no preload.
  if (process.env.WATCH_REPORT_DEPENDENCIES) idle(process.ppid);
  const script = Reflect.get(process, '_eval');
  if (typeof script === 'string') stray('', () => script);
}

/**
 * A file lacks some or all of its counters.
 * @param {string} name
 * @param {string} reason
 */
function skipped(name, reason) {
  native.note(kinds.skipped, `${name}\0${reason}`);
}

/**
 * A file is about to run in a form that has no counters.
 * @param {string} name Or its path.
 */
function uncounted(name) {
  native.note(kinds.uncounted, name);
}

/**
 * The runtime has asked for a file. If this process never gives it counters, it got past the loader.
 * @param {string} path
 */
function entered(path) {
  if (underRun && !includes(path, '/node_modules/')) native.note(kinds.entered, path);
}

/**
 * Code is about to run that is not known to be any chosen file's, but may be.
 * @param {string} name What the program calls it, if anything.
 * @param {() => string} code
 */
function stray(name, code) {
  if (!underRun || room < 0) return;
  const text = code();
  const taken = text.length > room ? Infinity : native.note(kinds.stray, `${name}\0${text}`);
  if (taken) room -= taken + charge;
  if (room < 0) incomplete();
}

/** Any file may run in this process without counters or a note. */
function incomplete() {
  native.note(kinds.incomplete, '');
}

/**
 * If this process is never heard from, it has run none of the program's code.
 * @param {number} pid
 */
function idle(pid) {
  if (underRun) native.note(kinds.idle, `${pid}`);
}

module.exports = { begin, skipped, uncounted, entered, stray, incomplete, idle };
