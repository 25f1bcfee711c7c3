// The entry of what Node and Bun preload, once in each thread. These scripts run
// inside the user's program, so they take what they need from the platform before
// it can be mocked, and a failure of theirs only ever costs counts.
'use strict';

const Module = require('node:module');

/**
 * What package loader wrote into the preload.
 * @typedef {object} Settings
 * @property {string} preload That file's own path.
 * @property {boolean} public Whether every user can read it.
 * @property {string} branchd The executable that rewrites.
 * @property {string} options Its argument.
 * @property {string} key Stands for both of those in a cache key.
 * @property {string} cache The folder of rewritten files.
 * @property {string} foreign Matches paths that are sure to get no counters.
 */

const started = Symbol.for('branchd');

/** @param {Settings} settings */
module.exports = function start(settings) {
  // Bun can be told to preload by two variables.
  if (started in Module) return;
  Object.defineProperty(Module, started, { value: true });

  const bun = process.versions.bun ? require('./bun.cjs') : undefined;
  // Even without counters, the addon must take over Bun's jitdump, which would else grow on the disk for good.
  if (bun) require('./native.cjs');
  // Before it joins, so that `branchd run` misses this process.
  bun?.refuseUnfit();
  const run = require('./variables.cjs').findRun();
  const counters = new (require('./counters.cjs').Counters)(run);
  try {
    if (!bun) require('./options.cjs').restore(settings.preload);
    if (run) require('./notes.cjs').begin();

    const prepare = require('./prepare.cjs').preparer(settings, counters);
    if (bun) bun.hook(settings, prepare);
    else require('./node.cjs').hook(prepare);
    require('./vm.cjs').hook(prepare);
    if (run) require('./evals.cjs').hook(prepare);
    require('./tostring.cjs').hideSites(globalThis); // now, since libraries keep the toString that they find
    require('./fatal.cjs').hookFatalErrors();
    if (!bun) require('./v8coverage.cjs').hook();
    require('./children.cjs').hook(settings, run);
  } catch (error) {
    require('./notes.cjs').incomplete(); // it has joined, and so seems to be counted
    throw error;
  }

  // Some programs walk the cache, to reload or to watch what is in it.
  for (const path of Object.keys(require.cache)) {
    if (path.startsWith(__dirname)) delete require.cache[path];
  }
};
