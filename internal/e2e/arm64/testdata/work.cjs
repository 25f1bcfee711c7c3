// With no argument it does one round. With "serve" it does one for each line of its input, and says when it has.
'use strict';
const { Worker, isMainThread } = require('node:worker_threads');

function classify(n) {
  if (n % 3 === 0) return 1;
  return 2;
}

function inner(n) {
  let sum = 0;
  for (let i = 0; i < 3000; i++) sum += classify(i) * `${n}`.length;
  return sum;
}

function outer() {
  let sum = 0;
  for (let n = 0; n < 2000; n++) sum += inner(n);
  return sum;
}

function round() {
  const sum = outer();
  console.log(sum);
}

if (process.argv[2] === 'serve') {
  process.stdin.on('data', round);
}
round();
if (process.argv[2] === 'worker' && isMainThread) new Worker(__filename);
