import js from '@eslint/js';
import globals from 'globals';

const page = ['internal/report/html/scripts/**'];

export default [
  // Fixtures are programs to be counted, and are odd on purpose.
  { ignores: ['**/testdata/cases/**', '**/testdata/fixtures/**'] },
  js.configs.recommended,
  { ignores: page, languageOptions: { globals: { ...globals.node, Bun: 'readonly' } } },
  { files: page, languageOptions: { globals: globals.browser } },
];
