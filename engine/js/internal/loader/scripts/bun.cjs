// Catches files on their way into Bun's transpiler.
'use strict';

const { readFileSync } = require('node:fs');
const { Assets, pathOf } = require('./assets.cjs');
const notes = require('./notes.cjs');
const { prepareHere } = require('./prepare.cjs');

/** @typedef {{contents: string, loader?: string} | undefined} Loaded */
/**
 * @typedef {object} Builder
 * @property {(options: {filter: RegExp}, load: (file: {path: string}) => Loaded) => void} onLoad
 * @property {(options: {filter: RegExp}, resolve: (request: {path: string, importer: string}) => void) => void} onResolve
 */

/** @type {{main: string, plugin(plugin: {name: string, setup(builder: Builder): void}): void}} */
const { main, plugin } = Reflect.get(globalThis, 'Bun');

/** @type {(filter: RegExp, handler: Parameters<Builder['onLoad']>[1]) => void} */
const onLoad = (filter, handler) => plugin({ name: 'branchd', setup: (builder) => builder.onLoad({ filter }, handler) });
/** @type {(filter: RegExp, handler: Parameters<Builder['onResolve']>[1]) => void} */
const onResolve = (filter, handler) => plugin({ name: 'branchd', setup: (builder) => builder.onResolve({ filter }, handler) });

function refuseUnfit() {
  // Bun 1.5 there crashes in a worker that counts, for a reason that is not known.
  if (process.arch !== 'x64') throw new Error(`Bun has them only on x86-64, not ${process.arch}: for counts, use Node`);
  if (process.execArgv.some((option) => option === '--hot' || option === '--watch')) {
    throw new Error('Bun does not watch the files that a plugin loads: drop --hot or --watch');
  }
}

/**
 * Bun would take the query for a part of the extension.
 * @param {string} path
 */
const loaderOf = (path) => (path.endsWith('.tsx') ? 'tsx' : path.endsWith('ts') ? 'ts' : /\.jsx?$/.test(path) ? 'jsx' : 'js');

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {import('./prepare.cjs').Prepare} prepare
 */
function hook(settings, prepare) {
  // What the filter leaves out keeps Bun's parallel loading.
  const filter = new RegExp(`^(?![^?]*(?:${settings.foreign}))[^?]*\\.[cm]?[jt]sx?(?:\\?.*)?$`);
  const assets = new Assets(onResolve);

  /** @param {{path: string}} file */
  function load(file) {
    const path = pathOf(file.path);
    if (assets.has(path, file.path)) return undefined;
    const contents = prepareHere(prepare, path, () => assets.scan(path, readFileSync(path, 'utf8')), 'all');
    if (contents === undefined) return undefined;
    return path === file.path ? { contents } : { contents, loader: loaderOf(path) };
  }

  // The first plugin to answer has the file. So once the program's own preloads have
  // added theirs, which is when its entry is resolved, this one moves to the end.
  let moved = false;
  onLoad(filter, (file) => {
    notes.entered(pathOf(file.path));
    return moved ? undefined : load(file);
  });
  onResolve(new RegExp(`^${main.replace(/[^\w/]/g, '\\$&')}$`), () => {
    if (!moved) onLoad(filter, load);
    moved = true;
  });
}

module.exports = { refuseUnfit, hook, onLoad };
