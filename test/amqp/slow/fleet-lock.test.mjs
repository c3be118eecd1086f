// Two real Node-REDs with one fleet of a flow provider, and a lock on a real RabbitMQ.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { relay } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { backend } from '#support/proxy';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

/** A takeover's timers add up to 23 s. The rest is for a busy machine. */
const TAKEOVER_SECONDS = 90;

let rabbit;
before(async () => (rabbit = await startRabbit()));
after(() => rabbit?.stop());

/** `changes` names the caller of each create and remove. */
async function startCloud(t) {
  const cloud = { ids: [], changes: [] };
  const { url } = await backend(t, async (request, response) => {
    const [, caller, operation] = request.url.split('/');
    const { id } = JSON.parse((await request.toArray()).join(''));
    if (operation === 'create' || operation === 'remove') cloud.changes.push(caller);
    if (operation === 'create') cloud.ids.push(`vm-${cloud.changes.length}`);
    if (operation === 'remove') cloud.ids = cloud.ids.filter((other) => other !== id);
    response.end(JSON.stringify(operation === 'list' ? cloud.ids.map((id) => ({ id })) : []));
  });
  return Object.assign(cloud, { url });
}

/** The heartbeat is longer than a takeover may take, so the lock must use its own. */
const flowOf = (name, caller, cloud, url) => [
  { id: 'broker', type: 'headroom-broker', url, heartbeat: 600 },
  { id: 'fleet', type: 'headroom-fleet', name, provider: 'flow', lock: 'broker', pollSeconds: 0.5 },
  { id: 'provider', type: 'headroom-provider', fleet: 'fleet', wires: Array(4).fill(['request']) },
  {
    id: 'request',
    type: 'http request',
    method: 'POST',
    url: `${cloud.url}/${caller}/{{topic}}`,
    wires: [['provider']],
  },
  { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
  { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', wires: [[]] },
];

async function startPair(t, name) {
  const [cloud, network, first, second] = await Promise.all([
    startCloud(t),
    relay(t, rabbit.port),
    startNodeRed(),
    startNodeRed(),
  ]);
  t.after(() => Promise.all([first.stop('SIGKILL'), second.stop('SIGKILL')]));
  await first.deploy(flowOf(name, 'first', cloud, network.url));
  await first.status('allocator', /taking the lock/);
  await first.send('allocator', { payload: 2 });
  await first.status('allocator', /^2 ready$/, 90);
  await second.deploy(flowOf(name, 'second', cloud, rabbit.url));
  await second.status('allocator', /^standby: another Node-RED holds the lock · 2 ready$/, 90);
  return { cloud, network, first, second };
}

/** Asks both for another count all the time, so whoever may act does. */
function keepResizing(t, nodeReds) {
  let turn = 0;
  const timer = setInterval(() => {
    const payload = 2 + (++turn % 2);
    for (const red of nodeReds) if (red.child.connected) red.send('allocator', { payload }).catch(() => {});
  }, 700);
  t.after(() => clearInterval(timer));
  return () => clearInterval(timer);
}

/** The holder's attempts to connect again freeze too, and the broker hears of no close. */
function keepFrozen(network) {
  const freeze = (socket) => socket.unpipe().removeAllListeners('close');
  network.sockets.forEach(freeze);
  const add = network.sockets.add.bind(network.sockets);
  network.sockets.add = (socket) => (queueMicrotask(() => freeze(socket)), add(socket));
}

describe('with two Node-REDs', { concurrency: true }, () => {
  test('only the holder acts, also through a deploy, and the other takes over after kill -9', async (t) => {
    const { cloud, network, first, second } = await startPair(t, 'killed');
    await second.send('allocator', { payload: 5 });
    await first.deploy(flowOf('killed', 'first', cloud, network.url));
    await first.send('allocator', { payload: 3 });
    await second.status('allocator', /holds the lock · 3 ready$/);

    await first.stop('SIGKILL');
    assert.equal((await second.status('allocator', /^3 ready$/, TAKEOVER_SECONDS)).fill, 'green');
    cloud.ids.pop();
    await until(() => cloud.ids.length === 3);
    assert.deepEqual(cloud.changes, ['first', 'first', 'first', 'second']);
  });

  for (const [what, cutOff, resume] of [
    ['whose connection freezes', ({ network }) => keepFrozen(network)],
    ['that loses the broker', ({ network }) => network.down()],
    ['that is suspended', ({ first }) => first.child.kill('SIGSTOP'), ({ first }) => first.child.kill('SIGCONT')],
  ]) {
    test(`a holder ${what} has stopped acting before the other begins`, async (t) => {
      const pair = await startPair(t, what);
      const { cloud, first, second } = pair;
      const stopResizing = keepResizing(t, [first, second]);
      await until(() => cloud.changes.length > 3);
      cutOff(pair);
      await until(() => cloud.changes.includes('second'), 'the takeover', TAKEOVER_SECONDS);
      resume?.(pair);
      assert.equal((await first.status('allocator', /^(Check Lock|standby)/)).fill, 'yellow');
      const { length } = cloud.changes;
      await until(() => cloud.changes.length > length + 3);
      stopResizing();
      assert.match(cloud.changes.join(' '), /^(first )+(second ?)+$/);
    });
  }
});
