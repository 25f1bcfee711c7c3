import js from '@eslint/js';
import globals from 'globals';

export default [
  // Fixtures are programs to be counted, and are odd on purpose.
  { ignores: ['**/testdata/cases/**', '**/testdata/fixtures/**'] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, Bun: 'readonly' } } },
];
