// Catches files on their way into Bun's transpiler.
'use strict';

const { readFileSync } = require('node:fs');
const { prepareHere } = require('./prepare.cjs');

/**
 * @typedef {object} Builder
 * @property {(options: {filter: RegExp}, load: (file: {path: string}) => {contents: string} | undefined) => void} onLoad
 * @property {(options: {filter: RegExp}, resolve: () => void) => void} onResolve
 */

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {import('./prepare.cjs').Prepare} prepare
 */
function hook(settings, prepare) {
  if (process.execArgv.some((option) => option === '--hot' || option === '--watch')) {
    throw new Error('Bun does not watch the files that a plugin loads: drop --hot or --watch');
  }
  /** @type {{main: string, plugin(plugin: {name: string, setup(builder: Builder): void}): void}} */
  const bun = Reflect.get(globalThis, 'Bun');
  // What the filter leaves out keeps Bun's parallel loading.
  const filter = new RegExp(`^(?!.*(?:${settings.foreign})).*\\.[cm]?[jt]sx?(?:\\?.*)?$`);
  /** @param {Parameters<Builder['onLoad']>[1]} handler */
  const add = (handler) => bun.plugin({ name: 'branchd', setup: (builder) => builder.onLoad({ filter }, handler) });

  /** @param {{path: string}} file */
  function load(file) {
    const path = file.path.replace(/\?[^/]*$/, '');
    const contents = prepareHere(prepare, path, () => readFileSync(path, 'utf8'), 'all');
    return contents === undefined ? undefined : { contents };
  }

  // The first plugin to answer has the file. So once the program's own preloads have
  // added theirs, which is when its entry is resolved, this one moves to the end.
  let moved = false;
  add((file) => (moved ? undefined : load(file)));
  const entry = new RegExp(`^${bun.main.replace(/[^\w/]/g, '\\$&')}$`);
  bun.plugin({
    name: 'branchd',
    setup(builder) {
      builder.onResolve({ filter: entry }, () => {
        if (!moved) add(load);
        moved = true;
      });
    },
  });
}

module.exports = { hook };
