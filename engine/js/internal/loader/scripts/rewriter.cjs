// Gets a file's rewritten form: from the cache, or else from a branchd that is
// started for the purpose and ends when idle. Package server defines the messages.
'use strict';

const { spawn } = require('node:child_process');
const { createHash } = require('node:crypto');
const { closeSync, fstatSync, openSync, readSync, statSync } = require('node:fs');
const native = require('./native.cjs');

const { parse, stringify } = JSON;
const { uptime } = process;

/** How long a rewriter may take over one file, in seconds. */
const patience = 30;
const lengthsSize = 12;

/**
 * @typedef {object} Entry
 * @property {string} global
 * @property {number} count Of counters.
 * @property {Buffer} table
 * @property {string | undefined} code Undefined if it is unchanged.
 * @property {{Name: string, Reason: string}[]} skipped
 * @property {[path: string, stamp: string][]} depends
 */

class Rewriter {
  #settings;
  /** @type {number | undefined} */
  #socket;
  /** No rewriter is started before this time, since the last one failed. */
  #restUntil = 0;

  /** @param {import('./main.cjs').Settings} settings */
  constructor(settings) {
    this.#settings = settings;
  }

  /** @param {...(string | Buffer)} parts */
  hash(...parts) {
    const hash = createHash('sha256');
    for (const part of parts) hash.update(part);
    return hash.digest();
  }

  /**
   * @param {string} path
   * @param {string} code
   * @param {import('./prepare.cjs').Types} types
   * @param {number} prefix
   * @returns {Entry}
   */
  rewrite(path, code, types, prefix) {
    const key = this.hash(`${this.#settings.key}\0${path}\0${types}\0${prefix}\0`, code).toString('hex', 0, 20);
    return this.#cached(key) ?? this.#ask(message(stringify({ key, path, types, prefix }), code));
  }

  /** @param {string} key */
  #cached(key) {
    let file;
    try {
      file = openSync(`${this.#settings.cache}/${key}`, 'r');
      const entry = decode(read(file, fstatSync(file).size));
      return entry.depends.every(([path, stamp]) => stampOf(path) === stamp) ? entry : undefined;
    } catch {
      return undefined;
    } finally {
      if (file !== undefined) closeSync(file);
    }
  }

  /** @param {Buffer} request */
  #ask(request) {
    while (uptime() >= this.#restUntil) {
      const fresh = this.#socket === undefined;
      try {
        const socket = (this.#socket ??= this.#start());
        if (!native.send(socket, request)) throw new Error('cut short');
        const lengths = read(socket, lengthsSize);
        const size = lengths.readUInt32LE(0) + lengths.readUInt32LE(4) + lengths.readUInt32LE(8);
        return decode(Buffer.concat([lengths, read(socket, size)]));
      } catch {
        if (this.#socket !== undefined) closeSync(this.#socket);
        this.#socket = undefined;
        if (fresh) this.#restUntil = uptime() + patience; // an old one has merely ended
      }
    }
    throw new Error(`the rewriter ${this.#settings.branchd} is gone, was replaced, or could not be started: restart the program`);
  }

  #start() {
    const pair = Buffer.alloc(8);
    if (!native.socketPair(pair, patience)) throw new Error('no descriptors');
    const [ours, theirs] = [pair.readInt32LE(0), pair.readInt32LE(4)];
    try {
      // Detached, so that a Ctrl-C which the program survives does not end it.
      spawn(this.#settings.branchd, ['js-rewriter', this.#settings.options], {
        stdio: [theirs, 'ignore', 'ignore'], detached: true, cwd: '/', env: {},
      }).on('error', () => {}).unref();
    } catch {
      // The first read will say so.
    }
    closeSync(theirs);
    return ours;
  }
}

/**
 * @param {string} header
 * @param {string} code
 */
function message(header, code) {
  const parts = [Buffer.from(header), Buffer.alloc(0), Buffer.from(code)];
  const lengths = Buffer.alloc(lengthsSize);
  parts.forEach((part, i) => lengths.writeUInt32LE(part.length, 4 * i));
  return Buffer.concat([lengths, ...parts]);
}

/**
 * @param {Buffer} data
 * @returns {Entry}
 */
function decode(data) {
  const tableStart = lengthsSize + data.readUInt32LE(0);
  const codeStart = tableStart + data.readUInt32LE(4);
  if (codeStart + data.readUInt32LE(8) !== data.length) throw new Error('cut short');
  const header = parse(data.toString('utf8', lengthsSize, tableStart));
  return {
    global: header.global,
    count: header.count,
    table: data.subarray(tableStart, codeStart),
    code: codeStart < data.length ? data.toString('utf8', codeStart) : undefined,
    skipped: header.skipped ?? [],
    depends: header.depends ?? [],
  };
}

/**
 * @param {number} descriptor
 * @param {number} size
 */
function read(descriptor, size) {
  const data = Buffer.allocUnsafe(size);
  for (let filled = 0; filled < size; ) {
    const n = again(() => readSync(descriptor, data, filled, size - filled, null));
    if (n === 0) throw new Error('cut short');
    filled += n;
  }
  return data;
}

/**
 * A socket with a timeout gives EINTR for any signal.
 * @param {() => number} transfer
 */
function again(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EINTR') throw error;
    }
  }
}

/** @param {string} path */
function stampOf(path) {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.size} ${stats.ctimeNs}` : '';
}

module.exports = { Rewriter };
