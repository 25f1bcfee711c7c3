// Finds the scripts that a Bun program imports as something else than code: as text, as a
// file's path, as a macro. Bun does not tell a plugin that, so it is read from the importers.
// A wrong guess only leaves a file uncounted.
'use strict';

const { existsSync, readFileSync } = require('node:fs');
const { dirname, extname } = require('node:path');
const notes = require('./notes.cjs');

/** @type {{resolveSync(specifier: string, folder: string): string}} */
const { resolveSync } = Reflect.get(globalThis, 'Bun');

const declaration = /(["'])([^"'\n]+)\1\s*(?:with|assert)\s*\{\s*[^\s}]/g;
const call = /\b(?:import|require)\s*\(/g;
const literal = /^\s*(["'`])([^"'`$\\]+)\1\s*$/;
const loaderSetting = /(\.[cm]?[jt]sx?)["']?\s*[:=]\s*["']?(?![jt]sx?\b)\w+/g;

/** @typedef {{path: string, importer: string}} Request */

/** @param {string} specifier */
const pathOf = (specifier) => specifier.replace(/\?.*$/s, '');

class Assets {
  /** @type {Set<string>} Paths, and extensions to which the program has given another loader. */
  #known = new Set();
  /** @type {Map<string, string>} The text of each importer that gives attributes for a computed specifier. */
  #computing = new Map();
  /** @type {Set<string>} Dependencies that have been scanned. */
  #read = new Set();
  #resolving = false;
  #onResolve;

  /** @param {(filter: RegExp, handler: (request: Request) => void) => void} onResolve */
  constructor(onResolve) {
    this.#onResolve = onResolve;
    const configuration = existsSync('bunfig.toml') ? /^\[loader\][^[]*/m.exec(readFileSync('bunfig.toml', 'utf8')) : '';
    for (const [, extension] of `${process.execArgv} ${configuration}`.matchAll(loaderSetting)) this.#known.add(extension);
    onResolve(/^(\/|file:)(?!.*\/node_modules\/).*\.[cm]?[jt]sx?$/, (request) => this.#considerDependency(request));
    // The code of -e passes no plugin.
    this.scan(`${process.cwd()}/[eval]`, process.execArgv.join('\n'));
  }

  /**
   * @param {string} path
   * @param {string} specifier The path with any query.
   */
  has(path, specifier) {
    if (specifier.endsWith('?raw') || this.#known.has(extname(path))) return true;
    // It may be imported as code too.
    if (this.#known.has(path)) notes.uncounted(path);
    return this.#known.has(path);
  }

  /**
   * Takes note of a file's imports, and returns its code.
   * @param {string} importer
   * @param {string} code
   */
  scan(importer, code) {
    for (const [, , specifier] of code.matchAll(declaration)) this.#add(specifier, importer);
    for (const { 0: opening, index } of code.matchAll(call)) {
      const [first, options] = splitArguments(code, index + opening.length);
      if (!options?.trim() || /\btype["']?\s*:\s*["']json/.test(options)) continue;
      const specifier = literal.exec(first)?.[2];
      if (specifier) this.#add(specifier, importer);
      else this.#follow(importer, code);
    }
    return code;
  }

  /**
   * Takes all that an importer asks for as assets, except what it plainly names.
   * @param {string} importer
   * @param {string} code
   */
  #follow(importer, code) {
    if (this.#computing.size === 0) this.#onResolve(/./, (request) => this.#consider(request));
    this.#computing.set(importer, code);
  }

  /** @param {Request} request */
  #consider({ path, importer }) {
    const code = this.#computing.get(pathOf(importer));
    if (code !== undefined && !this.#resolving && !importsPlainly(code, path)) this.#add(path, importer);
  }

  /**
   * Dependencies pass no plugin of ours, so one is read when it asks for a file of the project.
   * @param {Request} request
   */
  #considerDependency(request) {
    const importer = pathOf(request.importer);
    if (!importer.includes('/node_modules/')) return;
    if (!this.#read.has(importer)) {
      this.#read.add(importer);
      try {
        this.scan(importer, readFileSync(importer, 'utf8'));
      } catch {
        return; // it is no file
      }
    }
    this.#consider(request);
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  #add(specifier, importer) {
    this.#resolving = true;
    try {
      // To resolve a package's name can make Bun install it.
      if (/^([./#~]|@\/|file:)/.test(specifier) || existsSync('node_modules')) {
        this.#known.add(pathOf(resolveSync(specifier, dirname(importer))));
      }
    } catch {
      // The import will say so, if it is one.
    }
    this.#resolving = false;
  }
}

/**
 * @param {string} code
 * @param {string} specifier
 */
function importsPlainly(code, specifier) {
  return new RegExp(`\\b(from|import|import\\(|require\\()\\s*["']${specifier.replace(/\W/g, '\\$&')}["']`).test(code);
}

/**
 * Gives the texts of a call's arguments, near enough.
 * @param {string} code
 * @param {number} start Just after the parenthesis.
 */
function splitArguments(code, start) {
  const texts = [''];
  let depth = 0;
  for (const [token] of code.slice(start, start + 1000).matchAll(/"[^"\n]*"|'[^'\n]*'|`[^`]*`|\/\*[^]*?\*\/|[^]/gy)) {
    if ('([{'.includes(token)) depth++;
    if (')]}'.includes(token) && --depth < 0) break;
    if (token === ',' && depth === 0) texts.push('');
    else if (!token.startsWith('/*')) texts[texts.length - 1] += token;
  }
  return texts;
}

module.exports = { Assets, pathOf };
