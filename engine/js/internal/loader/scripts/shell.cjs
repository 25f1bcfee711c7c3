// Reads as much of a shell's command line as a package's scripts commonly hold.
'use strict';

/**
 * @typedef {object} Command
 * @property {{name: string, value: string, at: number}[]} assignments `at` is where the value begins in the script.
 * @property {string | undefined} program
 */

const token = /[ \t]+|([;&|()\n])|((?:[^\s;&|()'"\\`$]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\$\([^()]*\)|\$(?!\())+)/gsy;
// Assignments and a command can follow these words.
const leads = /^(env|export|exec|if|then|else|do|!|\{)$/;

/**
 * Gives a script's simple commands, up to the first thing that it cannot be sure of.
 * @param {string} script
 */
function commandsOf(script) {
  /** @type {Command[]} */
  const commands = [{ assignments: [], program: undefined }];
  for (const { 1: separator, 2: word, index } of script.matchAll(token)) {
    const command = commands[commands.length - 1];
    if (separator) commands.push({ assignments: [], program: undefined });
    if (word?.startsWith('#') || word?.includes('<<')) break;
    if (!word || command.program || leads.test(word)) continue;
    const name = /^(\w+)=/.exec(word)?.[1];
    if (name) command.assignments.push({ name, value: word.slice(name.length + 1), at: index + name.length + 1 });
    else command.program = word.replace(/["']/g, '');
  }
  return commands;
}

/**
 * Gives the place of the script among a program's file and arguments, or -1 if that is no shell with one.
 * @param {unknown[]} words
 */
function scriptIndex(words) {
  if (!/(^|\/)(ba|da|a|z|k)?sh$/.test(String(words[0])) || !/^-[a-z]*c$/.test(String(words[1]))) return -1;
  const index = words[2] === '--' ? 3 : 2;
  return typeof words[index] === 'string' ? index : -1;
}

module.exports = { commandsOf, scriptIndex };
