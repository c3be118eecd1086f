import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const forbid = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns }] });
const adapters = { regex: '(^|/)nodes/|node-red', message: 'nodes/ imports src/, never the reverse.' };
const lab = { regex: '/lab/', message: 'The lab stands on the rest of src/, never the reverse.' };
const io = { regex: '^node:|/(fleet|proxy|amqp)/', message: 'Algorithms do no I/O.' };
const clock = 'Algorithms read no clock: pass the time in.';

export default ts.config(
  { ignores: ['dist', '.demo'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ['error', 'smart'], 'prefer-const': 'error' } },
  {
    files: ['test/browser/**', 'test/support/editor.mjs'],
    languageOptions: { globals: { ...globals.browser, RED: false, $: false } },
  },
  {
    files: ['**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/consistent-type-imports': ['error', { disallowTypeAnnotations: false }],
      'no-console': 'error',
    },
  },
  { files: ['src/**'], rules: forbid(adapters, lab) },
  { files: ['src/lab/**'], rules: forbid(adapters) },
  {
    files: ['src/{forecast,scaling,control}/**'],
    ignores: ['src/*/threads/**'],
    rules: {
      ...forbid(adapters, lab, io),
      'no-restricted-globals': [
        'error',
        ...['Date', 'performance', 'process', 'setTimeout', 'setInterval'].map((name) => ({ name, message: clock })),
      ],
    },
  },
);
