// Catches files on their way into Bun's transpiler.
'use strict';

const { readFileSync } = require('node:fs');
const { prepareHere } = require('./prepare.cjs');

/**
 * @typedef {object} Builder
 * @property {(options: {filter: RegExp}, load: (file: {path: string}) => {contents: string} | undefined) => void} onLoad
 */

/**
 * @param {import('./main.cjs').Settings} settings
 * @param {import('./prepare.cjs').Prepare} prepare
 */
function hook(settings, prepare) {
  /** @type {{plugin(plugin: {name: string, setup(builder: Builder): void}): void}} */
  const bun = Reflect.get(globalThis, 'Bun');
  // What the filter leaves out keeps Bun's parallel loading.
  const filter = new RegExp(`^(?!.*(?:${settings.foreign})).*\\.[cm]?[jt]sx?(?:\\?.*)?$`);
  bun.plugin({
    name: 'branchd',
    setup(builder) {
      builder.onLoad({ filter }, (file) => {
        const path = file.path.replace(/\?[^/]*$/, '');
        const contents = prepareHere(prepare, path, () => readFileSync(path, 'utf8'), 'all');
        return contents === undefined ? undefined : { contents };
      });
    },
  });
}

module.exports = { hook };
