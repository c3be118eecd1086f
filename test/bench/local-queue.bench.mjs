// publisher → queue → consumer → ack in a deployed flow, on this machine's disk and on RabbitMQ, and BullMQ on Redis.
// Every contender syncs a message to the disk before it confirms it.
import { randomBytes } from 'node:crypto';
import { inTurns, print, withLoopDelay } from '#support/bench';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { end, tethered } from '#support/tether';
import { freePort, until } from '#support/wait';
import { findProgram } from '#tools/find-program';
import { requirePrograms } from '#tools/programs';

requirePrograms(['rabbitmq-server', 'redis-server']);

/** The messages that a source keeps unconfirmed, and that a consumer works on at once. */
const [AHEAD, PREFETCH] = [2000, 300];
const CASES = { '200 B': { bytes: 200, count: 60_000 }, '5 KB': { bytes: 5000, count: 25_000 } };
/** The best of these in a short trial is measured. `bulk` jobs are added in one call. */
const BULLMQ_TUNINGS = [100, 500].flatMap((bulk) => [100, 1000].map((concurrency) => ({ bulk, concurrency })));

async function startRedis() {
  const port = await freePort();
  const options = [
    '--port',
    port,
    '--bind',
    '127.0.0.1',
    '--save',
    '',
    '--appendonly',
    'yes',
    '--appendfsync',
    'always',
  ];
  const server = tethered(findProgram('redis-server'), options.map(String), { HOME: scratchFolder() });
  let log = '';
  server.stdout.on('data', (text) => (log += text));
  await until(
    () => log.includes('Ready to accept'),
    () => `Redis to start:\n${log}`,
  );
  return { port, stop: () => end(server) };
}

const [red, rabbit, redis] = await Promise.all([startNodeRed(), startRabbit(), startRedis()]);
const blank = (id, ...wires) => ({ id, type: 'change', rules: [], wires: [wires] });
let queues = 0;

/** Resolves with the rate from the first message sent to the last one acked. It runs in Node-RED. */
const throughFlow = (RED, { payload, count, ahead }) =>
  new Promise((resolve) => {
    const [publisher, ack] = ['publisher', 'ack'].map((id) => RED.nodes.getNode(id));
    const [receive, began] = [ack.receive.bind(ack), performance.now()];
    let [sent, acked] = [0, 0];
    const next = () => sent++ < count && publisher.receive({ payload });
    RED.nodes.getNode('confirmed').receive = next;
    ack.receive = (msg) => {
      receive(msg);
      if (++acked === count) resolve((1000 * count) / (performance.now() - began));
    };
    for (let index = 0; index < ahead; index++) next();
  });

async function deployed(broker, load) {
  const queue = `bench-${++queues}`;
  await red.deploy([
    { id: 'broker', type: 'headroom-broker', ...broker },
    { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: queue, wires: [['confirmed']] },
    { id: 'consumer', type: 'headroom-consumer', broker: 'broker', queue, prefetch: PREFETCH, wires: [['ack'], []] },
    { id: 'ack', type: 'headroom-ack', wires: [] },
    blank('confirmed'),
  ]);
  await Promise.all([red.status('publisher', /^0 confirmed/), red.status('consumer', /in flight/)]);
  const rate = await red.evaluate(throughFlow, { ...load, ahead: AHEAD });
  await red.deploy([]);
  return rate;
}

/** BullMQ runs in the same Node-RED. It sends nothing down a wire, which spares it what a node for it would cost. */
async function throughBullMq(RED, { root, port, name, payload, count, ahead, bulk, concurrency }) {
  const { Queue, Worker } = require(`${root}/node_modules/bullmq`);
  const connection = { host: '127.0.0.1', port, enableAutoPipelining: true };
  const queue = new Queue(name, { connection, streams: { events: { maxLen: 100 } } });
  const worker = new Worker(name, async () => {}, { connection, concurrency, removeOnComplete: { count: 0 } });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  const began = performance.now();
  let [sent, completed] = [0, 0];
  const finished = new Promise((resolve) => worker.on('completed', () => ++completed === count && resolve()));
  const produce = async () => {
    while (sent < count) {
      const length = Math.min(bulk, count - sent);
      sent += length;
      await queue.addBulk(Array.from({ length }, () => ({ name: 'job', data: payload })));
    }
  };
  await Promise.all([finished, ...Array.from({ length: ahead / bulk }, produce)]);
  const rate = (1000 * count) / (performance.now() - began);
  await Promise.all([worker.close(), queue.close()]);
  return rate;
}

const bullMq = (load, tuning) =>
  red.evaluate(throughBullMq, { root, port: redis.port, name: `bench-${++queues}`, ahead: AHEAD, ...load, ...tuning });

try {
  const rows = {};
  for (const [name, { bytes, count }] of Object.entries(CASES)) {
    const load = { payload: randomBytes(bytes).toString('base64').slice(0, bytes), count };
    const trials = [];
    for (const tuning of BULLMQ_TUNINGS) trials.push([await bullMq({ ...load, count: 4000 }, tuning), tuning]);
    const [[, tuning]] = trials.sort(([a], [b]) => b - a);
    const { local, RabbitMQ, BullMQ } = await inTurns({
      local: () => deployed({ mode: 'local' }, load),
      RabbitMQ: () => deployed({ url: rabbit.url }, load),
      BullMQ: () => bullMq({ ...load, count: count / 2 }, tuning),
    });
    const { max } = await withLoopDelay(red, () => deployed({ mode: 'local' }, load));
    rows[name] = {
      local,
      RabbitMQ,
      'over RabbitMQ': local / RabbitMQ,
      BullMQ,
      'over BullMQ': local / BullMQ,
      'bulk, concurrency': `${tuning.bulk}, ${tuning.concurrency}`,
      'longest hold, ms': max,
    };
  }
  print('publisher → queue → consumer → ack, messages a second', rows);
} finally {
  await Promise.all([red.stop(), rabbit.stop(), redis.stop()]);
}
