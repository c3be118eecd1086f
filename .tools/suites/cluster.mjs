import { requirePrograms } from '../programs.mjs';
import { installRabbit } from '../rabbitmq.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = "A three-node cluster that loses a node, on the machine's RabbitMQ and on 4.3. Needs root.";

export function run() {
  requirePrograms(['rabbitmq-server']);
  runTests(testsIn('cluster'));
  runTests(testsIn('cluster'), { env: installRabbit('4.3') });
}
