// What the goal `accepted` does in trouble, on the local queue and on RabbitMQ, against a mock API.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startNodeRed } from '#support/node-red';
import { startQuotaApi } from '#support/quota-api';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

let red, rabbit, api;
before(async () => {
  const open = { kind: 'bucket', limit: 1e6 };
  const quotas = { open, limited: { kind: 'sliding', limit: 2 } };
  [red, rabbit, api] = await Promise.all([startNodeRed(), startRabbit(), startQuotaApi(quotas)]);
});
after(async () => {
  await red?.stop();
  await rabbit?.stop();
  api?.stop();
});

/** Each message names the service that it is for. The probe `paced` gets what the adaptive node sends. */
const flowOf = (broker, queue, { consumer, wired = true } = {}) => [
  { id: 'broker', type: 'headroom-broker', ...broker },
  { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: queue, wires: [] },
  { id: 'consumer', type: 'headroom-consumer', broker: 'broker', queue, ...consumer, wires: [['call'], ['pace']] },
  { id: 'call', type: 'http request', method: 'POST', url: `${api.url}{{{payload.service}}}`, wires: [['ack']] },
  { id: 'ack', type: 'headroom-ack', wires: [] },
  { id: 'pace', type: 'headroom-adaptive', goal: 'accepted', wires: [wired ? ['consumer', 'paced'] : ['paced']] },
];

async function start(flow, services) {
  await red.deploy([]);
  await red.deploy(flow);
  await red.send('pace', { reset: true });
  for (const service of Object.values(api.services)) service.measure();
  await red.send('publisher', ...services.map((service) => ({ payload: { service } })));
}

const rateLimit = () => red.received('paced').at(-1)?.rateLimit;
const refusedCalls = (service) => service.counts.refused;

for (const [name, brokerOf] of [
  ['the local queue', () => ({ mode: 'local' })],
  ['RabbitMQ', () => ({ url: rabbit.url })],
]) {
  describe(name, () => {
    test('a run of 429 early on leaves no limit behind', async (t) => {
      const { open } = api.services;
      await start(flowOf(brokerOf(), 'early'), Array(600).fill('open'));
      await until(() => open.counts.accepted >= 3);
      open.down = 429;
      assert.equal((await red.status('pace', /refuses every call/)).fill, 'yellow');
      const count = refusedCalls(open);
      await until(() => refusedCalls(open) >= count + 6, 'six probes', 60);
      open.down = false;
      const began = performance.now();
      await red.status('pace', /no limit met/, 60);
      await until(() => rateLimit() >= 50, 'a high rate', 60);
      t.diagnostic(`50 calls a second were allowed after ${Math.round(performance.now() - began)} ms`);
    });

    for (const [code, status] of [
      [404, /fail or are parked/],
      [401, /fail or are parked|is down/],
    ]) {
      test(`answers of ${code} do not speed it up`, async () => {
        const { open } = api.services;
        open.down = code;
        await start(flowOf(brokerOf(), `code${code}`), Array(100).fill('open'));
        await until(() => refusedCalls(open) >= (code === 404 ? 20 : 8), 'some calls', 60);
        assert.equal((await red.status('pace', status)).fill, 'yellow');
        assert.ok(red.received('paced').every((msg) => msg.rateLimit <= 5));
        open.down = false;
      });
    }

    test('with Limit by, a tenant with a low quota does not slow the others', async (t) => {
      const { open, limited } = api.services;
      const services = Array.from({ length: 1000 }, (_, index) => (index % 2 ? 'open' : 'limited'));
      await start(flowOf(brokerOf(), 'tenants', { consumer: { limitBy: 'payload.service' } }), services);
      const began = performance.now();
      await until(() => open.counts.accepted >= 500, 'all calls of the open tenant', 120);
      const { accepted, refused } = limited.counts;
      t.diagnostic(
        `500 calls in ${Math.round(performance.now() - began)} ms, beside ${accepted} and ${refused} refused`,
      );
      assert.ok(accepted > 0 && refused > 0);
      assert.doesNotMatch((await red.status('pace')).text, /no limit met|it accepts/);
    });

    test('it is red with no wire back to the consumer', async () => {
      await start(flowOf(brokerOf(), 'unwired', { consumer: { interval: 0.2 }, wired: false }), ['open']);
      assert.equal((await red.status('pace', /wire this node's output/)).fill, 'red');
    });
  });
}

test('it is not green while its consumer is stopped, or the broker is down', async () => {
  await start(flowOf({ url: rabbit.url }, 'away'), ['open']);
  assert.equal((await red.status('pace', /no limit met/)).fill, 'green');
  await red.send('consumer', { payload: 'stop' });
  assert.equal((await red.status('pace', /sends no samples/, 60)).fill, 'grey');
  await red.send('consumer', { payload: 'start' });
  await red.status('pace', /no limit met/);
  await rabbit.kill();
  assert.equal((await red.status('pace', /not connected/)).fill, 'yellow');
  await red.deploy(flowOf({ url: rabbit.url }, 'away'));
  assert.equal((await red.status('pace', /not connected/)).fill, 'yellow');
});
