// The behaviour that all sources share, on the local queue. test/amqp/retry.test.mjs runs it on RabbitMQ.
import { after, before } from 'node:test';
import { describeConsumer } from '#support/consumer-behaviour';
import { startNodeRed } from '#support/node-red';

let red;
before(async () => (red = await startNodeRed()));
after(() => red?.stop());

describeConsumer(() => ({ red, broker: { mode: 'local' } }));
