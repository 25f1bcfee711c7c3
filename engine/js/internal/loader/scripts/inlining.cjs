// Lets V8 inline functions with sites about as it would without. The addon's inlining.c has the reason.
'use strict';

const v8 = require('node:v8');
const native = require('./native.cjs');
const { apply } = require('./pristine.cjs');
const { replace } = require('./wrap.cjs');

const { cachedDataVersionTag } = v8;
/** By how much sites enlarge bytecode. */
const growth = 2;
let wanted = false;

/** @param {unknown} flag */
function yieldTo(flag) {
  if (typeof flag === 'string' && /--?max[-_]inlined[-_]bytecode/.test(flag)) native.scaleInlining(0);
}

function hook() {
  process.execArgv.forEach(yieldTo);
  // V8 hashes its flags anew after a change, and must get what it would in the plain program.
  replace(v8, 'setFlagsFromString', {
    apply(target, receiver, args) {
      yieldTo(args[0]);
      native.scaleInlining(1);
      try {
        return apply(target, receiver, args);
      } finally {
        if (wanted) scale();
      }
    },
  });
}

function scale() {
  cachedDataVersionTag(); // has V8 work out that hash now
  native.scaleInlining(growth);
}

/** Called as a file gets counters. A process with none keeps V8's limits. */
function allowForSites() {
  if (!wanted) scale();
  wanted = true;
}

module.exports = { hook, allowForSites };
