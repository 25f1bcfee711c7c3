// Loads the addon of package native. Each function gives undefined if it fails.
'use strict';

/**
 * @typedef {object} Addon
 * @property {(runAddress: Buffer) => number | undefined} join Joins this thread to the process's shared memory.
 * @property {(pair: [name: string, value: unknown]) => void} define
 *   Defines a global that has the value while counters are on, and undefined while they are off.
 * @property {(id: Buffer, table: Buffer, count: number) => ArrayBuffer | undefined} claim
 *   Records a file's table, and gives this thread its counters.
 * @property {(id: Buffer, text: Buffer) => void} skip Records that a file has no counters: its name, a NUL, and why.
 * @property {(descriptors: Buffer, seconds: number) => number | undefined} socketPair
 *   Fills in two descriptors. The first blocks for that long at most.
 * @property {(descriptor: number, bytes: Buffer) => number | undefined} send
 */

const addon = { exports: {} };
process.dlopen(addon, `${__dirname}/addon.node`);

module.exports = /** @type {Addon} */ (addon.exports);
