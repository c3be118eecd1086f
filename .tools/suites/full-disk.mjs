import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary =
  'The outbox and the local queue on a full disk, and on a folder that containers share. Needs root.';

export function run() {
  requirePrograms(['rabbitmq-server']);
  runTests(testsIn('full-disk'));
}
