import { requirePrograms } from '../programs.mjs';
import { isSlow, runTests, testsIn } from '../run-tests.mjs';

export const summary = 'Tests that wait for real time to pass.';

export function run() {
  requirePrograms(['rabbitmq-server', 'mosquitto']);
  runTests(testsIn('.').filter(isSlow), { concurrency: 2 });
}
