// Stands in for branchd's loader: defines one array of counters, and saves it at exit.
const { writeFileSync } = require("node:fs");

const counters = new Float64Array(Number(process.env.COUNTERS));
globalThis[process.env.GLOBAL] = counters;
process.on("exit", () => writeFileSync(process.env.COUNTS, JSON.stringify([...counters])));
