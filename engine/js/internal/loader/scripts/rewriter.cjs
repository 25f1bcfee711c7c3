// Gets a file's rewritten form: from the cache, or else from a branchd that is
// started for the purpose and ends when idle. Package server defines the messages.
'use strict';

const { spawn } = require('node:child_process');
const { createHash, hash } = require('node:crypto');
const { closeSync, fstatSync, openSync, readSync, statSync } = require('node:fs');
const native = require('./native.cjs');

const { parse, stringify } = JSON;
const { uptime } = process;

/** How long a rewriter may take over one file, in seconds. */
const patience = 30;
const lengthsSize = 12;
/** Most cache entries fit in this, and so take one read. */
const scratch = Buffer.allocUnsafeSlow(64 << 10);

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

  /**
   * @param {string} path
   * @param {string} code
   * @param {import('./prepare.cjs').Types} types
   * @param {number} prefix
   * @returns {Entry}
   */
  rewrite(path, code, types, prefix) {
    const key = digest(`${this.#settings.key}\0${path}\0${types}\0${prefix}\0${code}`).slice(0, 40);
    return this.#cached(key) ?? this.#ask(message(stringify({ key, path, types, prefix }), code));
  }

  /** @param {string} key */
  #cached(key) {
    let file;
    try {
      file = openSync(`${this.#settings.cache}/${key}`, 'r');
      const size = readSync(file, scratch, 0, scratch.length, 0);
      const entry = decode(size < scratch.length ? scratch.subarray(0, size) : read(file, fstatSync(file).size));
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
 * Gives a SHA-256 in hex. Node has the quicker function from 20.12 on.
 * @param {string} text
 */
function digest(text) {
  return hash ? hash('sha256', text, 'hex') : createHash('sha256').update(text).digest('hex');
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
    table: Buffer.from(data.subarray(tableStart, codeStart)), // a copy, since data may be the scratch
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

module.exports = { Rewriter, digest };
