// Makes a node_modules in which some packages are instrumented by istanbul, as nyc
// would have them. Its arguments are the real node_modules, the new one, and the packages.
'use strict';

const fs = require('node:fs');

const [from, to, ...packages] = process.argv.slice(2);
const { createInstrumenter } = require('node:module').createRequire(`${from}/../`)('istanbul-lib-instrument');

fs.mkdirSync(to, { recursive: true });
for (const name of fs.readdirSync(from)) {
  if (packages.includes(name)) fs.cpSync(`${from}/${name}`, `${to}/${name}`, { recursive: true });
  else fs.symlinkSync(`${from}/${name}`, `${to}/${name}`);
}

// Loading them tells which of their files run.
const load = require('node:module').createRequire(`${to}/../`);
for (const name of packages) load(name);
for (const path of Object.keys(load.cache)) {
  if (path.startsWith(to) && /\.c?js$/.test(path)) {
    fs.writeFileSync(path, createInstrumenter({ compact: true }).instrumentSync(fs.readFileSync(path, 'utf8'), path));
  }
}
