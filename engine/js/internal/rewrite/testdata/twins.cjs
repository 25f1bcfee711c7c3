// Runs a random program, or its twin, which counts for itself through the helpers here.
// Prints a digest of all that the program did, and the twin's counts.
const [file, rounds, toggle] = process.argv.slice(2);

Error.stackTraceLimit = 0; // the programs throw often

let seed = 1, digest = 0;
const counts = {}, lines = {};
const random = (n) => ((seed = (Math.imul(seed, 1103515245) + 12345) | 0) >>> 8) % n;
const count = (id, outcome) => {
  (counts[id] ??= [0, 0, 0, 0, 0])[outcome]++;
};
const which = (id, first) => {
  count(id, first ? 0 : 1);
  return first;
};

const counters = globalThis.$;
const plain = [0, 1, 2, "", null, undefined, undefined, true];
const thing = {
  get p() { return globalThis.object(); },
  get q() { return globalThis.v(); },
  get m() { return random(3) ? method : null; },
};
function method() {
  globalThis.see(this === thing);
  return globalThis.object();
}

Object.assign(globalThis, {
  t: undefined,
  see(value) {
    digest = (Math.imul(digest, 31) + (typeof value).length + plain.indexOf(value)) | 0;
    return value;
  },
  v() {
    if (random(24) === 0) throw 0;
    return plain[random(plain.length)];
  },
  object: () => (random(4) ? thing : plain[4 + random(2)]),
  list: () => Array.from({ length: random(3) }, () => (random(8) ? [plain[random(plain.length)]] : null)),
  more: () => random(5) < 2,
  // Abandons the generator at a random point, in one of three ways.
  drive(generator) {
    while (random(6)) {
      if (generator.next(plain[random(plain.length)]).done) return 1;
    }
    return [() => 0, () => generator.return(2).done, () => generator.throw(0).done][random(3)]();
  },

  count,
  ran(line) {
    lines[line] = (lines[line] ?? 0) + 1;
  },
  truth: (id, value) => which(id, !!value),
  and: (id, value) => (which(id, !!value), value),
  or: (id, value) => (which(id, !value), value),
  nullish: (id, value) => (which(id, value == null), value),
  present: (id, value) => which(id, value != null),
  missing: (id, value) => which(id, value === undefined),
  match(id, value, labels) {
    const otherwise = labels.includes("default") ? labels.indexOf("default") : labels.length;
    count(id, labels.includes(value) ? labels.indexOf(value) : otherwise);
    return value;
  },
  *each(id, items) {
    for (const item of items) {
      count(id, 0);
      yield item;
    }
    count(id, 1);
  },
});

for (const f of require(file)) {
  for (let round = 0; round < Number(rounds); round++) {
    try {
      globalThis.see(f(plain[random(plain.length)], globalThis.object()));
    } catch (error) {
      if (error !== 0 && !(error instanceof TypeError)) throw error;
      globalThis.see(0);
    }
  }
  if (toggle) Object.defineProperty(globalThis, "$", { value: globalThis.$ ? undefined : counters });
}
console.log(JSON.stringify({ digest, seed, counts, lines }));
