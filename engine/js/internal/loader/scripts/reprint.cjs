// Bun runs what its transpiler prints, so no edit is where it was. A function is
// found by a site in it, and printed again from its source.
'use strict';

/** @type {{Transpiler: new (options: object) => {transformSync(code: string): string}}} */
const { Transpiler } = Reflect.get(globalThis, 'Bun');

/** @type {Record<string, string | undefined>} */
const reprints = Object.create(null);

/**
 * @param {string} text What Bun has for a function.
 * @param {import('./originals.cjs').File} file
 * @param {number} site The offset there of its first site.
 * @returns {string}
 */
function reprinted(text, file, site) {
  return (reprints[text] ??= reprint(text, file, site));
}

/** @type {typeof reprinted} */
function reprint(text, file, site) {
  const extents = (/^class\b(?!\()/.test(text) ? file.undo.classes : file.undo.functions) ?? [];
  const [start, end] = extents.filter(([start, end]) => start < site && site < end).reduce((a, b) => (b[0] > a[0] ? b : a));
  const source = file.restore(file.code.slice(start, end), start);
  // Bun folds in the constants and enums around a function, whose text then runs elsewhere without them.
  // Rather than lose that, the text keeps its sites.
  const words = new Set(text.match(/[\w$]+/g));
  const faithful = (/** @type {string | undefined} */ printed) => (printed?.match(/[\w$]+/g)?.every((word) => words.has(word)) ? printed : undefined);
  return faithful(print(source, '')) ?? faithful(print(source, file.restore(file.code, 0))) ?? text;
}

/** A function, an arrow or a class is an expression, and anything else is a method. */
const frames = [
  { before: '$b_=', after: '', printed: /^\$b_ = ([^]*);\n$/m },
  { before: 'class $b_{', after: '}', printed: /^class \$b_ \{\n\s*(?:static )?([^]*)\n\}\n$/m },
];

/**
 * @param {string} source A function's, which may be TypeScript or JSX.
 * @param {string} context Code to put before it.
 */
function print(source, context) {
  // Outside its class a private name is an error, and so is super.
  const open = source.replace(/#(?=[\p{ID_Start}_$])/gu, () => '$b$').replace(/\bsuper\b/g, () => '$bsuper');
  for (const loader of ['ts', 'tsx']) {
    const transpiler = new Transpiler({ loader, target: 'bun', inline: true, minify: { syntax: true } });
    for (const { before, after, printed } of frames) {
      try {
        // The try keeps the minifier from joining it to the context's last statement.
        const text = printed.exec(transpiler.transformSync(`${context}\n;try{$b_()}catch{}${before}${open}${after}`))?.[1];
        if (text) return text.replaceAll('$b$', '#').replaceAll('$bsuper', 'super');
      } catch {
        // It is of the other kind.
      }
    }
  }
  return undefined;
}

module.exports = { reprinted };
