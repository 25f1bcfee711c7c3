// Preloaded in each thread: defines the global, and writes its counters out at the end.
const { appendFileSync } = require("node:fs");

const counters = new Float64Array(Number(process.env.COUNTERS));
const count = Object.assign((i) => void counters[i]++, { n: counters });
if (counters.length > 0) Object.defineProperty(globalThis, "$", { value: count, configurable: true });

const save = () => appendFileSync(process.env.COUNTS, `${JSON.stringify([...counters])}\n`);
process.on("exit", save);
process.kill = () => process.exit();
