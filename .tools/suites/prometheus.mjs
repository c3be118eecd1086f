import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The metrics and the alert rules, in a real Prometheus.';

export function run() {
  requirePrograms(['prometheus', 'rabbitmq-server']);
  runTests(testsIn('prometheus'));
}
