// Node takes options from --env-file and from its configuration file only while NODE_OPTIONS is
// unset, and branchd has set it. Most options cannot be given late, so a process that has lost
// some starts over with them, under the same pid and before any of its own code has run.
'use strict';

const { readFileSync, readdirSync, readlinkSync, statSync } = require('node:fs');
const { isMainThread } = require('node:worker_threads');
const native = require('./native.cjs');

// It holds what NODE_OPTIONS is to be after the restart. Children get no options of a configuration file.
const afterwards = 'BRANCHD_NODE_OPTIONS';

/** @param {string} preload */
function restore(preload) {
  const ours = `--require=${preload}`;
  if (process.env[afterwards]) {
    process.env.NODE_OPTIONS = process.env[afterwards];
    delete process.env[afterwards];
    return;
  }
  // The parent of --watch leaves the files to each child.
  if (!isMainThread || process.env.NODE_OPTIONS !== ours || process.execArgv.some((word) => /^--watch(-path)?(=|$)/.test(word))) return;
  const [configured, inherited] = [fromConfiguration(), fromEnvFiles()];
  if (configured || inherited) restart([`NODE_OPTIONS=${ours} ${configured} ${inherited}`, `${afterwards}=${`${ours} ${inherited}`.trim()}`]);
}

/**
 * dotenv and process.loadEnvFile also leave alone a variable that is set. If their usual files
 * have options, ours leave process.env. Reports whether they did, since children still need them.
 * @param {string} preload
 */
function makeWayForDotenv(preload) {
  if (process.versions.bun || process.env.NODE_OPTIONS !== `--require=${preload}`) return false;
  const stage = process.env.NODE_ENV ?? 'development';
  const files = ['.env', '.env.local', `.env.${stage}`, `.env.${stage}.local`, process.env.DOTENV_CONFIG_PATH];
  return files.some((path) => /^\s*(export\s+)?NODE_OPTIONS\b/m.test(read(path))) && delete process.env.NODE_OPTIONS;
}

/**
 * Gives the values of an option on the command line.
 * @param {RegExp} name
 */
function valuesOf(name) {
  return process.execArgv.flatMap((word, i) => {
    const [option, value] = word.split(/=(.*)/s);
    return name.test(option) ? [value ?? process.execArgv[i + 1]] : [];
  });
}

/** @param {string | undefined} path */
function read(path) {
  try {
    // Node has read a pipe to its end, and to open one again could block.
    return path && statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

function fromEnvFiles() {
  const files = valuesOf(/^--env-file(-if-exists)?$/).map(read).filter((text) => text.includes('NODE_OPTIONS'));
  return files.reduce((options, text) => require('node:util').parseEnv?.(text).NODE_OPTIONS ?? options, '');
}

function fromConfiguration() {
  if (!process.execArgv.some((word) => /^--(experimental-)?(default-)?config-file(=|$)/.test(word))) return '';
  const text = read(valuesOf(/^--(experimental-)?config-file$/).findLast((path) => path?.endsWith('.json') || isNamedInPlace(path)) ?? 'node.config.json');
  const file = JSON.parse(text.replace(/^\uFEFF/, '') || '{}');
  /** @type {{nodeVersion: number, config: object}[] | undefined} */
  const versions = file.configs;
  const { nodeOptions = {} } = versions ? (versions.find((c) => c.nodeVersion === parseInt(process.versions.node))?.config ?? {}) : file;
  return Object.entries(nodeOptions).flatMap(([name, value]) => [value].flat().map((one) => optionFor(name, one))).join(' ');
}

/** @param {string | undefined} path */
const isNamedInPlace = (path) => process.execArgv.some((word) => word.endsWith(`config-file=${path}`));

/**
 * @param {string} name
 * @param {unknown} value
 */
function optionFor(name, value) {
  if (typeof value === 'boolean') return value ? `--${name}` : `--no-${name}`;
  return `--${name}="${String(value).replace(/["\\]/g, '\\$&')}"`;
}

/** @param {string[]} variables */
function restart(variables) {
  // Node has changed process.env and process.argv. Latin-1 keeps every byte.
  const environment = readFileSync('/proc/self/environ', 'latin1').replace(/(?<=^|\0)NODE_OPTIONS=[^\0]*\0/g, '');
  /** @param {string[]} strings */
  const listOf = (strings) => Buffer.from(`${strings.join('\0')}\0`);
  // A title has been written over the command line.
  const words = valuesOf(/^--title$/).length ? listOf([process.argv0, ...process.execArgv, ...process.argv.slice(1)]) : readFileSync('/proc/self/cmdline');
  if (process.execArgv.some((word) => word.startsWith('--inspect'))) require('node:inspector').close();
  native.restart(
    Buffer.concat([listOf([process.execPath]), words]),
    Buffer.concat([Buffer.from(environment, 'latin1'), listOf(variables)]),
    Buffer.from(Int32Array.from(inheritedDescriptors()).buffer),
  );
  console.error('branchd: warning: Node could not be started again, and lacks the options from its files: put them in NODE_OPTIONS');
}

/** Node has marked them to be closed, like its own. Those are event queues, and pipes of which it has both ends. */
function inheritedDescriptors() {
  const open = readdirSync('/proc/self/fd').flatMap((name) => {
    try {
      return [{ descriptor: Number(name), file: readlinkSync(`/proc/self/fd/${name}`) }];
    } catch {
      return []; // that of the listing
    }
  });
  /** @param {string} file */
  const isOwnPipe = (file) => {
    const ends = open.filter((other) => other.file === file);
    return file.startsWith('pipe:') && ends.length === 2 && ends.every((end) => end.descriptor > 2);
  };
  return open.filter(({ descriptor, file }) => descriptor <= 2 || !(/^(anon_inode:|\/memfd:branchd)/.test(file) || isOwnPipe(file))).map((o) => o.descriptor);
}

module.exports = { restore, makeWayForDotenv };
