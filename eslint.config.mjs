import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const forbid = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns: [undocumented, ...patterns] }] });
const undocumented = { regex: '^(node:)?_|^(amqplib|undici)/lib/', message: 'Use public interfaces only.' };
const adapters = { regex: '(^|/)nodes/|node-red', message: 'nodes/ imports src/, never the reverse.' };
const lab = { regex: '/lab/', message: 'The lab stands on the rest of src/, never the reverse.' };
const parts = { regex: '^\\.\\./(?!(values|turns)$)', message: 'runtime/ knows nothing of the parts that use it.' };
const threads = { regex: 'worker_threads', message: 'Threads go through src/runtime/.' };
const io = {
  regex: '^node:|/(amqp|chart|disk|proxy|workers|fleet(?=/)|runtime/(?!backoff$))',
  message: 'Algorithms do no I/O and start no thread.',
};
const sizing = {
  regex: '^\\.\\./(?!\\.\\./|schema$)',
  message: 'Demand and forecast know nothing of how the planner sizes a fleet, nor of its constants.',
};
const support = { regex: '#support/|/test/', message: 'The npm scripts stand without test support.' };

const clocks = ['Date', 'performance', 'process', 'setTimeout', 'setInterval', 'setImmediate'].map((name) => ({
  name,
  message: 'Algorithms read no clock: pass the time in.',
}));

export default ts.config(
  { ignores: ['dist', '.demo'] },
  { linterOptions: { noInlineConfig: true } },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ['error', 'smart'], 'prefer-const': 'error' } },
  {
    files: ['test/browser/**', 'test/support/editor*.mjs'],
    languageOptions: { globals: { ...globals.browser, RED: false, $: false } },
  },
  {
    files: ['**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/consistent-type-imports': ['error', { disallowTypeAnnotations: false }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      'no-console': 'error',
      'max-lines': ['error', 300],
    },
  },

  // The layout.
  { files: ['.tools/**'], rules: forbid(support) },
  { files: ['nodes/**'], rules: forbid(threads) },
  { files: ['src/**'], rules: forbid(adapters, lab, threads) },
  { files: ['src/lab/**'], rules: forbid(adapters, threads) },
  { files: ['src/runtime/**'], rules: forbid(adapters, parts) },
  {
    files: ['src/{alarm,control,forecast,planner,scaling,work}/**', 'src/fleet/core/**'],
    rules: { ...forbid(adapters, lab, io), 'no-restricted-globals': ['error', ...clocks] },
  },
  { files: ['src/planner/{demand,forecast}/**'], rules: forbid(adapters, lab, io, sizing) },
);
