// The deployed consumer, publisher and request nodes against amqplib and a published pack, on one private broker.
import amqp from 'amqplib';
import { consuming, publishing } from '#support/amqp';
import { inTurns, median, print, withLoopDelay } from '#support/bench';
import { install } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { freePort } from '#support/wait';
import { requirePrograms } from '../../.tools/programs.mjs';

requirePrograms(['rabbitmq-server']);
/** Its consumer has a prefetch and an ack node. Its publisher has no confirms and no output, so it has no row. */
const PEER = 'node-red-contrib-amqp-ack@1.1.2';
const userDir = await install('--ignore-scripts', PEER);
const [red, rabbit] = await Promise.all([startNodeRed({ userDir }), startRabbit()]);

const PREFETCH = 300;
/** Every publisher keeps up to this many messages, or 8 MB, unconfirmed. */
const aheadOf = (bytes) => Math.min(2000, Math.ceil(2 ** 23 / bytes));
const PROPERTIES = { persistent: true, mandatory: true, contentType: 'text/plain' };
const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

const cases = {
  '64 B': { count: 60_000, bytes: 64 },
  '100 KB, binary': { count: 800, bytes: 100_000, contentType: 'application/octet-stream' },
  '100 KB, text': { count: 800, bytes: 100_000 },
  '64 B, quorum': { count: 25_000, bytes: 64, declare: QUORUM },
};

/** A node that does nothing, whose `receive` a benchmark replaces. */
const blank = (id, ...wires) => ({ id, type: 'change', rules: [], wires: [wires] });

let queues = 0;
async function onQueue({ bytes, declare, contentType }, count, measure) {
  const [queue, body] = [`bench-${++queues}`, 'x'.repeat(bytes)];
  await rabbit.fill(queue, count, { body: () => body, declare, properties: { contentType } });
  const result = await measure(queue);
  await red.deploy([]);
  await rabbit.withChannel((channel) => channel.deleteQueue(queue));
  return result;
}

/** Resolves with the rate at which `count` messages reach a node, from the first to the last. It runs in Node-RED. */
const rateAt = (RED, { id, count }) =>
  new Promise((resolve) => {
    const node = RED.nodes.getNode(id);
    const receive = node.type === 'change' ? () => {} : node.receive.bind(node);
    let [seen, began] = [0];
    node.receive = (msg) => {
      began ??= performance.now();
      receive(msg);
      if (++seen === count) resolve((1000 * count) / (performance.now() - began));
    };
  });

/** Resolves with the rate from `from` to the node `sink`, with `ahead` messages under way. It runs in Node-RED. */
const rateThrough = (RED, { from, count, bytes, ahead }) =>
  new Promise((resolve) => {
    const [node, began, payload] = [RED.nodes.getNode(from), performance.now(), 'x'.repeat(bytes)];
    let [sent, done] = [0, 0];
    const next = () => sent++ < count && node.receive({ payload });
    RED.nodes.getNode('sink').receive = () =>
      ++done === count ? resolve((1000 * count) / (performance.now() - began)) : next();
    for (let index = 0; index < ahead; index++) next();
  });

const bareConsumer = (queue, count, { batched }) =>
  rabbit.withChannel(async (channel) => {
    await channel.prefetch(PREFETCH);
    let [seen, began, last] = [0];
    const ackAll = () => (last = void channel.ack(last, true));
    const milliseconds = await new Promise((resolve) =>
      channel.consume(queue, (message) => {
        began ??= performance.now();
        if (!batched) channel.ack(message);
        else if (!last) setImmediate(ackAll);
        last = message;
        if (++seen === count) setImmediate(resolve, performance.now() - began);
      }),
    );
    return (1000 * count) / milliseconds;
  });

/** The least that a node built on amqplib does: it sends each delivery as text down a wire, where it is acked. */
async function consumerInFlow(queue, count) {
  await red.deploy([blank('in', 'out'), blank('out')]);
  const run = async (RED, { root, url, queue, count, prefetch, binary }) => {
    const connection = await require(`${root}/node_modules/amqplib`).connect(url, { noDelay: true });
    const [channel, source] = [await connection.createChannel(), RED.nodes.getNode('in')];
    await channel.prefetch(prefetch);
    let [seen, began] = [0];
    const milliseconds = await new Promise((resolve) => {
      RED.nodes.getNode('out').receive = (msg) => {
        began ??= performance.now();
        channel.ack(msg);
        if (++seen === count) resolve(performance.now() - began);
      };
      channel.consume(queue, (message) => {
        const { content, properties } = message;
        source.send({ ...message, payload: properties.contentType === binary ? content : content.toString() });
      });
    });
    await connection.close();
    return (1000 * count) / milliseconds;
  };
  return red.evaluate(run, {
    root,
    url: rabbit.url,
    queue,
    count,
    prefetch: PREFETCH,
    binary: 'application/octet-stream',
  });
}

/** The peer's `amqp in` → `amqp ack`. With no queue name, the first starts when a message gives it one. */
async function peerConsumer(queue, count, { declare }) {
  const topology = JSON.stringify({ queues: [{ name: queue, options: declare }] });
  const address = { host: '127.0.0.1', port: rabbit.port, credentials: { user: 'guest', password: 'guest' } };
  const node = { server: 'server', iotype: '4' };
  await red.deploy([
    {
      id: 'server',
      type: 'amqp-server',
      ...address,
      prefetch: true,
      prefetchvalue: PREFETCH,
      usetopology: true,
      topology,
    },
    { id: 'peer-in', type: 'amqp in', ...node, wires: [['peer-ack']] },
    { id: 'peer-ack', type: 'amqp ack', ...node, ioname: queue, wires: [] },
  ]);
  await red.status('peer-ack', /^connected/);
  const rate = red.evaluate(rateAt, { id: 'peer-ack', count });
  await red.send('peer-in', { readFrom: queue });
  return rate;
}

async function deployedConsumer(queue, count) {
  await red.deploy(consuming(rabbit.url, { queue, prefetch: PREFETCH, autoStart: false, interval: 5 }, ['ack']));
  const rate = red.evaluate(rateAt, { id: 'ack', count });
  await red.send('consumer', { payload: 'start' });
  return rate;
}

/** Resolves with the rate at which `send(done)` completes, with `ahead` under way. */
const rateOf = (count, ahead, send) =>
  new Promise((resolve) => {
    const began = performance.now();
    let [sent, done] = [0, 0];
    const next = () => sent++ < count && send(completed);
    const completed = () => (++done === count ? resolve((1000 * count) / (performance.now() - began)) : next());
    for (let index = 0; index < ahead; index++) next();
  });

const barePublisher = (queue, { count, bytes }, body = 'x'.repeat(bytes)) =>
  rabbit.withChannel((channel) =>
    rateOf(count, aheadOf(bytes), (done) => channel.sendToQueue(queue, Buffer.from(body), PROPERTIES, done)),
  );

async function deployedPublisher(queue, { count, bytes }) {
  await red.deploy([...publishing(rabbit.url, { routingKey: queue, wires: [['sink']] }), blank('sink')]);
  await red.status('publisher', /^0 confirmed/);
  return red.evaluate(rateThrough, { from: 'publisher', count, bytes, ahead: aheadOf(bytes) });
}

/** Fills the outbox with the broker away. Its messages then wait for their queue, so the clock sees the first. */
async function throughOutbox({ count, bytes, declare }) {
  const queue = `bench-${++queues}`;
  const flow = (url) => [...publishing(url, { routingKey: queue, wires: [['sink']] }), blank('sink')];
  const fill = async (RED, { count, bytes }) => {
    const [began, payload] = [performance.now(), 'x'.repeat(bytes)];
    for (let index = 1; index <= count; index++) {
      RED.nodes.getNode('publisher').receive({ payload });
      if (index % (bytes > 1000 ? 5 : 200) === 0) await new Promise(setImmediate);
    }
    return (1000 * count) / (performance.now() - began);
  };
  await red.deploy(flow(`amqp://127.0.0.1:${await freePort()}`));
  const filled = await withLoopDelay(red, () => red.evaluate(fill, { count, bytes }));
  await red.deploy(flow(rabbit.url));
  const drained = red.evaluate(rateAt, { id: 'sink', count });
  await rabbit.fill(queue, 0, { declare });
  const result = { stored: filled.result, drained: await drained, delay: filled.p99 };
  await red.deploy([]);
  await rabbit.withChannel((channel) => channel.deleteQueue(queue));
  return result;
}

/** Runs `measure` while an amqplib server echoes the requests in `queue`. */
async function withEcho(queue, measure) {
  const connection = await amqp.connect(rabbit.url, { noDelay: true });
  const channel = await connection.createChannel();
  const echo = ({ content, properties: { replyTo, correlationId } }) =>
    channel.sendToQueue(replyTo, content, { correlationId });
  await channel.consume(queue, (message) => message && echo(message), { noAck: true });
  return measure().finally(() => connection.close());
}

/** A `guarded` request is confirmed and expires, as the node's are. */
const bareRequests = (queue, { count, bytes, ahead, guarded }, body = 'x'.repeat(bytes)) =>
  rabbit.withChannel(async (confirming, connection) => {
    const [channel, expiration] = guarded ? [confirming, 30_000] : [await connection.createChannel()];
    const [waiting, replyTo] = [new Map(), 'amq.rabbitmq.reply-to'];
    await channel.consume(replyTo, ({ properties }) => waiting.get(properties.correlationId)(), { noAck: true });
    return rateOf(count, ahead, (done) => {
      const correlationId = String(waiting.size);
      waiting.set(correlationId, done);
      channel.sendToQueue(queue, Buffer.from(body), { correlationId, replyTo, expiration, mandatory: true });
    });
  });

async function deployedRequests(queue, load) {
  await red.deploy([
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    { id: 'request', type: 'headroom-request', broker: 'broker', routingKey: queue, wires: [['sink']] },
    blank('sink'),
  ]);
  await red.status('request', /^0 answered/);
  return red.evaluate(rateThrough, { from: 'request', ...load });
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

async function consumerRows() {
  const [rows, raised] = [{}, {}];
  for (const [name, one] of Object.entries(cases)) {
    const filled = (measure, options) => () => onQueue(one, one.count, (queue) => measure(queue, one.count, options));
    const rates = await inTurns({
      'amqplib, batched acks': filled(bareConsumer, { batched: true }),
      amqplib: filled(bareConsumer, { batched: false }),
      'amqplib in a flow': filled(consumerInFlow),
      peer: filled(peerConsumer, one),
      Headroom: filled(deployedConsumer),
    });
    const ratios = {
      '÷ amqplib': rates.Headroom / rates.amqplib,
      '÷ in a flow': rates.Headroom / rates['amqplib in a flow'],
      '÷ peer': rates.Headroom / rates.peer,
    };
    rows[name] = { ...rates, ...ratios };
    raised[name] = await onQueue(one, 500, raiseTime);
  }
  print(`consumer → ack at prefetch ${PREFETCH}, messages/s; the peer is ${PEER}`, rows);
  print('From a raise of the prefetch by 20 until all 20 are in the flow, ms', raised);
}

async function publisherRows() {
  const rows = {};
  for (const [name, one] of Object.entries(cases).filter(([, { contentType }]) => !contentType)) {
    const outboxRuns = [];
    const rates = await inTurns({
      amqplib: () => onQueue(one, 0, (queue) => barePublisher(queue, one)),
      Headroom: () => onQueue(one, 0, (queue) => deployedPublisher(queue, one)),
      'from the outbox': async () => outboxRuns[outboxRuns.push(await throughOutbox(one)) - 1].drained,
    });
    rows[name] = {
      ...rates,
      '÷ amqplib': rates.Headroom / rates.amqplib,
      'outbox ÷ connected': rates['from the outbox'] / rates.Headroom,
      'into the outbox': median(outboxRuns.map(({ stored }) => stored)),
      'its loop delay, p99 ms': median(outboxRuns.map(({ delay }) => delay)),
    };
  }
  print('Publishing with confirms, messages/s', rows);
}

async function requestRows() {
  const rows = {};
  for (const load of [
    { count: 1000, bytes: 64, ahead: 1 },
    { count: 12_000, bytes: 64, ahead: 2000 },
  ]) {
    const served = (measure) => () => onQueue(load, 0, (queue) => withEcho(queue, () => measure(queue, load)));
    const rates = await inTurns({
      amqplib: served(bareRequests),
      'with confirms and expiry': served((queue) => bareRequests(queue, { ...load, guarded: true })),
      Headroom: served(deployedRequests),
    });
    rows[`${load.ahead} in flight`] = {
      ...rates,
      '÷ amqplib': rates.Headroom / rates.amqplib,
      '÷ with confirms': rates.Headroom / rates['with confirms and expiry'],
    };
  }
  print('Requests of 64 B to an echo server, replies/s', rows);
}

/** ROWS=publisher, say, runs one part. */
const parts = { consumer: consumerRows, publisher: publisherRows, request: requestRows };
try {
  for (const name of process.env.ROWS?.split(',') ?? Object.keys(parts)) await parts[name]();
} finally {
  await red.stop();
  await rabbit.stop();
}
