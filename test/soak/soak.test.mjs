import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { relay, script } from '#support/amqp';
import { footprint } from '#support/bench';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { freePort, sleep, until } from '#support/wait';

const ROUNDS = Number(process.env.SOAK_ROUNDS ?? 8);
/** Code is compiled and caches fill in the first rounds. */
const WARM_ROUNDS = 3;
const MESSAGES = 10_000;

/** A leak of 100 bytes a message, or of one handle a round, exceeds these. */
const MAX_HEAP_GROWTH_MB = 4;
const MAX_HANDLE_GROWTH = 3;

/** The least of several readings, since a check or a save may be under way at any one. */
async function settledFootprint(red) {
  const readings = [];
  while (readings.push(await footprint(red)) < 5) await sleep(300);
  const least = (key) => Math.min(...readings.map((reading) => reading[key]));
  return { heap: least('heap'), handles: least('handles'), rss: least('rss') };
}

function assertFlat(t, first, last) {
  t.diagnostic(`from ${JSON.stringify(first)} to ${JSON.stringify(last)}`);
  assert.ok(last.heap - first.heap < MAX_HEAP_GROWTH_MB, `the heap grew from ${first.heap} to ${last.heap} MB`);
  assert.ok(last.handles - first.handles <= MAX_HANDLE_GROWTH, `handles grew from ${first.handles} to ${last.handles}`);
}

const counter = (red, name) => red.evaluate((RED, id) => RED.nodes.getNode(id).context().get('count') ?? 0, name);
const counting = (id, ...wires) =>
  script(id, "context.set('count', (context.get('count') ?? 0) + 1); return msg;", wires);

test('outages, retries, parking, rollouts and redeploys leave memory and handles flat', async (t) => {
  const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);
  t.after(() => Promise.all([red.stop(), rabbit.stop()]));
  const [uplink, port] = [await relay(t, rabbit.port), await freePort()];
  await rabbit.fill('jobs', 0);

  const work = `if (msg.payload === 0) return [null, null, msg];
    return msg.payload % 50 === 0 && msg.amqp.attempt === 1 ? [null, msg] : msg;`;
  const command = `"${process.execPath}" "${join(root, 'test/fixtures/fleet-service.cjs')}"`;
  const flow = (version) => [
    { id: 'uplink', type: 'headroom-broker', url: uplink.url },
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    script('source', `for (let payload = 0; payload < ${MESSAGES}; payload++) node.send({ payload });`, ['publisher']),
    { id: 'publisher', type: 'headroom-publisher', broker: 'uplink', routingKey: 'jobs', wires: [[]] },
    { id: 'consumer', type: 'headroom-consumer', broker: 'broker', queue: 'jobs', prefetch: 50, wires: [['work'], []] },
    script('work', work, ['done'], ['retry'], ['park']),
    counting('done', 'ack'),
    { id: 'ack', type: 'headroom-ack', wires: [] },
    { id: 'retry', type: 'headroom-ack', action: 'requeue', wires: [] },
    { id: 'park', type: 'headroom-ack', action: 'park', wires: [] },

    {
      id: 'fleet',
      type: 'headroom-fleet',
      provider: 'process',
      command,
      env: { VERSION: version },
      min: 2,
      max: 2,
      trialSeconds: 1,
    },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', interval: 1, wires: [['planner']] },
    { id: 'planner', type: 'headroom-planner', wires: [['allocator', 'chart']] },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
    { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port, wires: [[]] },
    { id: 'chart', type: 'headroom-chart', wires: [] },
  ];
  const servingProcesses = async () => {
    const answers = await Promise.all(Array.from({ length: 20 }, () => fetch(`http://127.0.0.1:${port}/`)));
    assert.ok(
      answers.every(({ ok }) => ok),
      'no request fails in a rollout',
    );
    await sleep(100);
    return Promise.all(answers.map((answer) => answer.text()));
  };

  await red.deploy(flow('0'));
  let warm;
  for (let round = 1; round <= ROUNDS; round++) {
    await red.status('allocator', /^2 ready$/, 120);
    const old = await servingProcesses();
    uplink.down();
    await red.send('source');
    await red.status('publisher', /outbox|waiting/, 60);
    await red.deploy(flow(String(round)), { type: 'nodes' });
    await sleep(1500);
    await uplink.up();

    const isRolledOut = async () => (await servingProcesses()).every((pid) => !old.includes(pid));
    await until(isRolledOut, 'the rollout', 180);
    await until(async () => (await counter(red, 'done')) >= round * (MESSAGES - 1), 'every message', 180);
    await until(async () => (await rabbit.ready('headroom.jobs.parked')) >= round, 'the parked message');
    if (round === WARM_ROUNDS) warm = await red.status('allocator', /^2 ready$/, 120).then(() => settledFootprint(red));
  }
  await red.status('allocator', /^2 ready$/, 120);
  assertFlat(t, warm, await settledFootprint(red));
});

test('memory is flat from the 20th to the 40th simulated day of both loops', async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const interval = 60;
  await red.deploy([
    { id: 'fleet', type: 'headroom-fleet', provider: 'simulated', pace: 'lockstep', max: 50 },
    {
      id: 'load',
      type: 'headroom-load',
      fleet: 'fleet',
      profile: 'wave',
      clients: 1000,
      duration: 86_400,
      repeat: true,
      wires: [[]],
    },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', interval, wires: [['forecast']] },
    { id: 'forecast', type: 'headroom-forecast', wires: [['planner']] },
    { id: 'planner', type: 'headroom-planner', wires: [['samples']] },
    counting('samples', 'allocator', 'chart', 'score'),
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
    { id: 'chart', type: 'headroom-chart', wires: [] },
    { id: 'score', type: 'headroom-score', wires: [[]] },

    { id: 'broker', type: 'headroom-broker', mode: 'simulated', pace: 'lockstep' },
    { id: 'consumer', type: 'headroom-consumer', broker: 'broker', queue: 'jobs', interval, wires: [[], ['hpa']] },
    { id: 'hpa', type: 'headroom-hpa', setpoint: 14_000, wires: [['consumer', 'rates']] },
    { id: 'rates', type: 'headroom-chart', wires: [] },
  ]);
  await red.send('load', { payload: 'start' });
  const footprintOnDay = async (day) => {
    const isThere = async () => (await sleep(200), await counter(red, 'samples')) * interval >= day * 86_400;
    await until(isThere, () => `day ${day}: ${red.errors()}`, 900);
    return settledFootprint(red);
  };
  assertFlat(t, await footprintOnDay(20), await footprintOnDay(40));
  assert.deepEqual(red.errors(), []);
});
