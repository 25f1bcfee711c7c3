// Finds the file that a link means.

import { h, link, nothing } from './dom.js';
import { baseName, plural } from './format.js';
import { sourceAddress } from './route.js';

/** @import { File } from './model.js' */

const mostOffered = 20;

/**
 * Returns the files that a name may stand for: whole, as it is shown, or by its last parts.
 * @param {File[]} files
 * @param {string} name
 * @param {string} version The start of a hash.
 */
export function filesNamed(files, name, version) {
  const end = name.replace(/^\.\//, '');
  /** @type {((file: File) => boolean)[]} */
  const tests = [(file) => file.name === name || file.origin === name, (file) => file.path === end, (file) => [file.name, file.origin].some((whole) => whole.endsWith(`/${end}`))];
  const named = tests.map((test) => files.filter(test)).find((found) => found.length) ?? [];
  return named.filter((file) => file.hash.startsWith(version));
}

/**
 * Says that a link names no one file, and offers those that it may have meant.
 * @param {File[]} files
 * @param {URLSearchParams} state
 */
export function noSuchFile(files, state) {
  const [name, version] = [state.get('file') ?? '', state.get('version') ?? ''];
  const fitting = filesNamed(files, name, version);
  const stem = baseName(name).toLowerCase();
  const offered = fitting.length ? fitting : files.filter((file) => stem && baseName(file.name).toLowerCase().includes(stem));
  const element = fitting.length
    ? nothing(`${plural(fitting.length, 'file')} fit the name ${name}`, 'Choose the one that the link means.')
    : nothing(`This report has no file ${name}${version && ` of version ${version.slice(0, 8)}`}`, offered.length ? 'It has these, with a name like that.' : 'Choose one from the list of files.');
  element.append(h('ul', offered.slice(0, mostOffered).map((file) =>
    h('li', link('a', sourceAddress(file, Number(state.get('line')), Number(state.get('column'))), file.name, file.version && ` (${file.version.slice(0, 8)})`)))));
  return element;
}
