// npm test [-- files]: installs what is missing, builds, and runs the tests that need no more than one RabbitMQ.
import { requirePrograms } from './programs.mjs';
import { prepare } from './project.mjs';
import { isSlow, runTests, testsIn } from './run-tests.mjs';

prepare();
requirePrograms(['git', 'rabbitmq-server']);

const named = process.argv.slice(2);
const quick = testsIn('amqp', 'flow', 'providers', 'proxy', 'unit').filter((file) => !isSlow(file));
// Most of these tests wait more than they compute, so they run side by side even on two cores.
runTests(named.length ? named : quick, { concurrency: 3 });
