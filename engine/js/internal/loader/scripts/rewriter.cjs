// Gets a file's rewritten form: from the cache, or else from a branchd that is
// started for the purpose and ends when idle. Package server defines the messages.
'use strict';

const { spawn } = require('node:child_process');
const { createHash, hash } = require('node:crypto');
const native = require('./native.cjs');

const { parse, stringify } = JSON;
const { uptime } = process;

/** How long a rewriter may take over one file, in seconds. */
const patience = 30;

/**
 * @typedef {object} Entry
 * @property {string} global
 * @property {number} count Of counters.
 * @property {Buffer} table
 * @property {string | undefined} code Undefined if it is unchanged.
 * @property {string} undo Leads back to the code as it was.
 * @property {{Name: string, Reason: string}[]} skipped
 * @property {string[]} uncounted
 * @property {[path: string, stamp: string][]} depends
 */

class Rewriter {
  #settings;
  /** The addon keeps the socket here. */
  #link = Buffer.alloc(16);
  /** No rewriter is started before this time, since the last one failed. */
  #restUntil = 0;

  /** @param {import('./main.cjs').Settings} settings */
  constructor(settings) {
    this.#settings = settings;
  }

  /**
   * @param {string} path
   * @param {string} code
   * @param {import('./prepare.cjs').Types} types
   * @param {number} prefix
   * @returns {Entry}
   */
  rewrite(path, code, types, prefix) {
    const key = digest(`${this.#settings.key}\0${path}\0${types}\0${prefix}\0${code}`);
    return this.#cached(key) ?? this.#ask(key, stringify({ __proto__: null, key, path, types, prefix }), code);
  }

  /** @param {string} key */
  #cached(key) {
    const entry = decode(key, native.load(`${this.#settings.cache}/${key}`));
    for (let i = 0; entry && i < entry.depends.length; i++) {
      if (native.stamp(entry.depends[i][0]) !== entry.depends[i][1]) return undefined;
    }
    return entry;
  }

  /**
   * @param {string} key
   * @param {string} header
   * @param {string} code
   */
  #ask(key, header, code) {
    let entry = decode(key, native.ask(this.#link, header, code));
    if (!entry && uptime() >= this.#restUntil) {
      this.#start(); // there was none, or it has ended
      entry = decode(key, native.ask(this.#link, header, code));
      if (!entry) this.#restUntil = uptime() + patience;
    }
    if (entry) return entry;
    throw new Error(`the rewriter ${this.#settings.branchd} is gone, was replaced, or could not be started: restart the program`);
  }

  #start() {
    const theirs = native.connect(this.#link, patience);
    if (theirs === undefined) return;
    try {
      // Detached, so that a Ctrl-C which the program survives does not end it.
      spawn(this.#settings.branchd, ['js-rewriter', this.#settings.options], {
        stdio: [theirs, 'ignore', 'ignore'], detached: true, cwd: '/', env: {},
      }).on('error', () => {}).unref();
    } catch {
      // The first request will say so.
    }
    native.close(theirs);
  }
}

/**
 * Gives a SHA-256 in hex. Node has the quicker function from 20.12 on.
 * @param {string} text
 */
function digest(text) {
  return hash ? hash('sha256', text, 'hex') : createHash('sha256').update(text).digest('hex');
}

/**
 * Gives undefined unless the message answers the request of that key.
 * @param {string} key
 * @param {import('./native.cjs').Message | undefined} message
 * @returns {Entry | undefined}
 */
function decode(key, message) {
  if (!message) return undefined;
  let header;
  try {
    header = parse(message.header);
  } catch {
    return undefined; // a damaged cache entry
  }
  if (header?.key !== key) return undefined;
  return {
    global: header.global,
    count: header.count,
    table: message.table,
    code: message.code || undefined,
    undo: header.undo,
    skipped: header.skipped ?? [],
    uncounted: header.uncounted ?? [],
    depends: header.depends ?? [],
  };
}

module.exports = { Rewriter };
