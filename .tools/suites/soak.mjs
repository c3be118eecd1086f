import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary =
  'Flat memory and handles through outages, retries, rollouts and simulated weeks. SOAK_ROUNDS lengthens it.';

export function run() {
  requirePrograms(['rabbitmq-server']);
  runTests(testsIn('soak'));
}
