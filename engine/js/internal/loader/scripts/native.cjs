// Loads the addon of package native. Each function gives undefined if it fails.
'use strict';

/**
 * @typedef {object} Addon
 * @property {(runAddress: Buffer, wholeProgram: number) => number | undefined} join
 *   Joins this thread to the process's shared memory. wholeProgram is 1 if Node was built with link-time optimisation.
 * @property {(sizes: Buffer) => void} deepen Gives this thread more stack. stack.cjs has the sizes.
 * @property {(factor: number) => void} scaleInlining Multiplies V8's own limits, unless the user has set one. 0 puts them back for good.
 * @property {(pair: [name: string, value: unknown]) => void} define
 *   Defines a global that has the value while counters are on, and undefined while they are off.
 * @property {(id: Buffer, table: Buffer, count: number) => ArrayBuffer | undefined} claim
 *   Records a file's table, and gives this thread its counters.
 * @property {(kind: number, text: string) => number | undefined} note Adds a record, if it is new, and gives the bytes that it took.
 * @property {(path: string) => Message | undefined} load Reads a cache entry, if it is this user's.
 * @property {(path: string) => number | undefined} owner Gives the user of a file, or of a link itself.
 * @property {(path: string) => string} stamp Gives a file's size and time of change, or '' if it is missing.
 * @property {(link: Buffer, seconds: number) => number | undefined} connect
 *   Keeps one end of a new socket in 16 bytes, and gives the other. Ours blocks for that long at most.
 * @property {(descriptor: number) => void} close
 * @property {(link: Buffer, header: string, code: string) => Message | undefined} ask Sends a request, and reads its answer.
 * @property {(command: Buffer, environment: Buffer, descriptors: Buffer) => void} restart
 *   Becomes a program, and keeps those int32 descriptors. The command is its file and then its argv; each string ends in a NUL.
 * @property {(watcher: (code: string, global: object) => string | undefined) => number | undefined} watchEvals
 *   Has Node show the watcher what eval and the Function constructors compile in this thread. It may give other code.
 */

/** @typedef {{header: string, table: Buffer, code: string}} Message */

const addon = { exports: {} };
process.dlopen(addon, `${__dirname}/addon.node`);

module.exports = /** @type {Addon} */ (addon.exports);
