// Written by branchd. Node and Bun preload this file; a program that cannot use it runs without counters.
/* global SETTINGS */
try {
  require('./main.cjs')(SETTINGS);
} catch (error) {
  console.error('branchd: warning: this process has no counters: ' + String(error && error.message).split('\n')[0]);
}
