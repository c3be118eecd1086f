import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The outbox on a file system that fills up. Needs root.';

export function run() {
  requirePrograms(['rabbitmq-server']);
  runTests(testsIn('full-disk'));
}
