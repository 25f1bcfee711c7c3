// A service with a heap of the given MB, and as many compiled functions as its second argument says.
// For each line of its input it gives its longest stall since the one before, and its heap's size.
'use strict';

const { createInterface } = require('node:readline');
const { runInThisContext } = require('node:vm');

const [megabytes, functions] = process.argv.slice(2).map(Number);
/** @type {unknown[]} */
const kept = [];
for (let made = 0; made < functions; made += 100) {
  const texts = Array.from({ length: 100 }, (_, i) => `function (a) { for (const b of a) if (b > ${made + i}) return [a, b]; }`);
  for (const compiled of runInThisContext(`[${texts.join(',\n')}]`)) kept.push(compiled, compiled([1]));
}
while (process.memoryUsage().heapUsed < megabytes * 2 ** 20) kept.push(Array.from({ length: 10000 }, (_, id) => ({ id, tags: [id] })));

let last = performance.now();
let longest = 0;
setInterval(() => {
  const now = performance.now();
  longest = Math.max(longest, now - last);
  last = now;
}, 1);

createInterface({ input: process.stdin }).on('line', () => {
  console.log(`${Math.round(longest * 1e6)} ${kept.length && process.memoryUsage().heapUsed}`);
  last = performance.now();
  longest = 0;
});
