import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The editor in Chromium.';

export function run() {
  requirePrograms(['chromium', 'rabbitmq-server']);
  runTests(testsIn('browser'));
}
