import { installRabbit } from '../rabbitmq.mjs';
import { isSlow, runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The AMQP tests on RabbitMQ 4.3, and those of the delivery limit on 4.0. Needs root.';

export function run() {
  // Of the slow tests, only these depend on the broker's release.
  const files = [...testsIn('amqp').filter((file) => !isSlow(file)), 'test/amqp/slow/faults.test.mjs'];
  runTests(files, { concurrency: 2, env: installRabbit('4.3') });
  runTests(['test/amqp/delivery-limit.test.mjs'], { env: installRabbit('4.0') });
}
