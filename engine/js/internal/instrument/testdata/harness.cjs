// Stands in for branchd's loader: defines one file's global, and saves its counters at exit.
const { writeFileSync } = require("node:fs");

const counters = new Float64Array(Number(process.env.COUNTERS));
globalThis[process.env.GLOBAL] = Object.assign((i) => void counters[i]++, { n: counters });
process.on("exit", () => writeFileSync(process.env.COUNTS, JSON.stringify([...counters])));
