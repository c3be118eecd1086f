// The deployed consumer and publisher against bare amqplib, on one private broker.
import amqp from 'amqplib';
import { consuming } from '#support/amqp';
import { inTurns, median, print } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { requirePrograms } from '../../.tools/programs.mjs';

requirePrograms(['rabbitmq-server']);
const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);

const cases = {
  '64 B': { count: 150_000, bytes: 64 },
  '100 KB, binary': { count: 4000, bytes: 100_000, contentType: 'application/octet-stream' },
  '100 KB, made text': { count: 4000, bytes: 100_000 },
  '64 B, quorum': { count: 60_000, bytes: 64, declare: { arguments: { 'x-queue-type': 'quorum' } } },
};

let queues = 0;
async function onQueue({ bytes, declare, contentType }, count, measure) {
  const [queue, body] = [`bench-${++queues}`, 'x'.repeat(bytes)];
  await rabbit.fill(queue, count, { body: () => body, declare, properties: { contentType } });
  const rate = await measure(queue);
  await red.deploy([]);
  await rabbit.withChannel((channel) => channel.deleteQueue(queue));
  return rate;
}

/** Each clock runs from the first delivery to the last. */
async function bareConsumer(queue, count) {
  const connection = await amqp.connect(rabbit.url, { noDelay: true });
  const channel = await connection.createChannel();
  await channel.prefetch(300);
  let [seen, began] = [0];
  const milliseconds = await new Promise((resolve) =>
    channel.consume(queue, (message) => {
      began ??= performance.now();
      channel.ack(message);
      if (++seen === count) resolve(performance.now() - began);
    }),
  );
  await channel.close();
  await connection.close();
  return (1000 * count) / milliseconds;
}

async function deployedConsumer(queue, count) {
  await red.deploy(consuming(rabbit.url, { queue, prefetch: 300, autoStart: false, interval: 5 }, ['ack']));
  const run = (RED, count) =>
    new Promise((resolve) => {
      const ack = RED.nodes.getNode('ack');
      const receive = ack.receive.bind(ack);
      let [seen, began] = [0];
      ack.receive = (msg) => {
        began ??= performance.now();
        receive(msg);
        if (++seen === count) resolve(performance.now() - began);
      };
      RED.nodes.getNode('consumer').receive({ payload: 'start' });
    });
  return (1000 * count) / (await red.evaluate(run, count));
}

/** Both publishers send these, and keep up to 2,000 messages unconfirmed. */
const PROPERTIES = { persistent: true, mandatory: true, contentType: 'text/plain' };
const barePublisher = (queue, { count, bytes }) =>
  rabbit.withChannel(async (channel) => {
    const [began, body] = [performance.now(), 'x'.repeat(bytes)];
    let [sent, confirmed] = [0, 0];
    await new Promise((resolve) => {
      const next = () => sent++ < count && channel.sendToQueue(queue, Buffer.from(body), PROPERTIES, done);
      const done = () => (++confirmed === count ? resolve() : next());
      for (let ahead = 0; ahead < 2000; ahead++) next();
    });
    return (1000 * count) / (performance.now() - began);
  });

async function deployedPublisher(queue, { count, bytes }) {
  await red.deploy([
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: queue, wires: [['sink']] },
    { id: 'sink', type: 'change', rules: [], wires: [[]] },
  ]);
  const run = (RED, { count, bytes }) =>
    new Promise((resolve) => {
      const [publisher, began, payload] = [RED.nodes.getNode('publisher'), performance.now(), 'x'.repeat(bytes)];
      let [sent, confirmed] = [0, 0];
      const next = () => sent++ < count && publisher.receive({ payload });
      RED.nodes.getNode('sink').receive = () => (++confirmed === count ? resolve(performance.now() - began) : next());
      for (let ahead = 0; ahead < 2000; ahead++) next();
    });
  return (1000 * count) / (await red.evaluate(run, { count, bytes }));
}

async function raiseTime(queue) {
  const run = async (RED) => {
    let [held, wanted, reached] = [0];
    RED.nodes.getNode('ack').receive = () => ++held >= wanted && reached();
    await new Promise((resolve) => setTimeout(resolve, 300));
    const times = [];
    while (times.length < 21) {
      const began = performance.now();
      wanted = held + 20;
      await new Promise((resolve) => {
        reached = resolve;
        RED.nodes.getNode('consumer').receive({ payload: 30 + 20 * times.length });
      });
      times.push(performance.now() - began);
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    return times;
  };
  await red.deploy(consuming(rabbit.url, { queue, prefetch: 10, autoStart: false }, ['ack']));
  const timing = red.evaluate(run);
  await red.send('consumer', { payload: 'start' });
  const times = await timing;
  return { median: median(times), slowest: Math.max(...times) };
}

try {
  const [consumed, published, raised] = [{}, {}, {}];
  const compared = ({ amqplib, Headroom }) => ({ amqplib, Headroom, ratio: Headroom / amqplib });
  for (const [name, one] of Object.entries(cases)) {
    const { count } = one;
    const consumers = {
      amqplib: () => onQueue(one, count, (queue) => bareConsumer(queue, count)),
      Headroom: () => onQueue(one, count, (queue) => deployedConsumer(queue, count)),
    };
    const publishers = {
      amqplib: () => onQueue(one, 0, (queue) => barePublisher(queue, one)),
      Headroom: () => onQueue(one, 0, (queue) => deployedPublisher(queue, one)),
    };
    consumed[name] = compared(await inTurns(consumers, 5));
    published[name] = compared(await inTurns(publishers));
    raised[name] = await onQueue(one, 500, raiseTime);
  }
  print('consumer → ack at prefetch 300, messages/s', consumed);
  print('Publishing with confirms, messages/s', published);
  print('From a raise of the prefetch by 20 until all 20 are in the flow, ms', raised);
} finally {
  await red.stop();
  await rabbit.stop();
}
