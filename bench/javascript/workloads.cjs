// Runs real npm libraries on real input, a slice at a time, as ../workloads does for Go.
// Its arguments are the node_modules to load them from, and the one to take input from.
'use strict';

const { readFileSync } = require('node:fs');
const { createInterface } = require('node:readline');

const [libraries, inputs] = process.argv.slice(2);
const load = require('node:module').createRequire(`${libraries}/../`);
/** @param {string} name */
const read = (name) => readFileSync(`${inputs}/${name}`, 'utf8');

const acorn = load('acorn');
const markdown = load('markdown-it')();
const pako = load('pako');
const yaml = load('js-yaml');

const source = read('acorn/dist/acorn.js');
const prose = read('eslint/README.md') + read('acorn/README.md') + read('express/Readme.md');
const bytes = Buffer.from(source);
const document = yaml.dump(JSON.parse(read('../package-lock.json')));

/** @type {Record<string, () => number>} */
const workloads = {
  acorn: () => acorn.parse(source, { ecmaVersion: 'latest' }).end,
  'markdown-it': () => markdown.render(prose).length,
  pako: () => pako.inflate(pako.deflate(bytes)).length,
  'js-yaml': () => yaml.dump(yaml.load(document)).length,
};

createInterface({ input: process.stdin }).on('line', (line) => {
  const [name, , rounds] = line.split(' ');
  const start = process.cpuUsage();
  let checksum = 0;
  for (let round = 0; round < Number(rounds); round++) checksum += workloads[name]();
  const { user, system } = process.cpuUsage(start);
  console.log(`${(user + system) * 1000} ${checksum}`);
});
