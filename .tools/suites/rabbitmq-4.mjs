import { installRabbit } from '../rabbitmq.mjs';
import { isSlow, runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The AMQP tests on RabbitMQ 4.3, and those of the delivery limit on 4.0. Needs root.';

export function run() {
  // Of the slow tests, only these depend on the broker's release.
  const slow = ['combinations', 'faults', 'fleet-lock', 'policies', 'worker-scale-in'].map(
    (name) => `test/amqp/slow/${name}.test.mjs`,
  );
  const files = [...testsIn('amqp').filter((file) => !isSlow(file)), ...slow];
  runTests(files, { concurrency: 2, env: installRabbit('4.3') });
  runTests(['test/amqp/delivery-limit.test.mjs'], { env: installRabbit('4.0') });
}
