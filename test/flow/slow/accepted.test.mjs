// consumer → http request → ack with an adaptive node, on a real queue. The benchmark `accepted` has the exact shares.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { changed, idOf, press } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { callingFlow, startQuotaApi } from '#support/quota-api';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

let red, rabbit, api;
before(async () => {
  const quotas = {
    bucket: { kind: 'bucket', limit: 24 },
    fixed: { kind: 'fixed', limit: 24, retryAfter: true },
    concurrency: { kind: 'concurrency', limit: 9, latency: 0.6, status: 503 },
    outage: { kind: 'sliding', limit: 15 },
    example: { kind: 'bucket', limit: 40, retryAfter: true },
  };
  [red, rabbit, api] = await Promise.all([startNodeRed(), startRabbit(), startQuotaApi(quotas)]);
});
after(async () => {
  await red?.stop();
  await rabbit?.stop();
  api?.stop();
});

const parkedIn = (queue) => rabbit.ready(`headroom.${queue}.parked`).catch(() => 0);

/** Waits for ten seconds near the limit. The bounds leave room for a busy machine, and none for a flood or a crawl. */
async function settles(service) {
  let last;
  const met = async () => {
    service.measure();
    await sleep(10_000);
    last = service.measure();
    return last.used >= 0.6 && last.refused <= 0.05;
  };
  await until(met, () => `the limit ${service.limit} to be met: ${JSON.stringify(last)}`, 150);
}

describe('hidden limits', { concurrency: true }, () => {
  const lanes = ['bucket', 'fixed', 'concurrency', 'outage'];
  before(async () => {
    for (const lane of lanes) await rabbit.fill(lane, 10_000);
    await red.deploy(callingFlow(rabbit, api, lanes));
  });

  for (const name of lanes.slice(0, 3)) {
    test(`a ${name} limit is followed down and up, and nothing is parked`, async () => {
      const service = api.services[name];
      for (const limit of [service.limit, service.limit / 3, service.limit]) {
        service.limit = limit;
        await settles(service);
      }
      assert.equal(await parkedIn(name), 0);
    });
  }

  test('a service that is down gets only probes, and its rate again when it is back', async () => {
    const service = api.services.outage;
    await settles(service);
    for (const down of [503, 'reset']) {
      service.down = down;
      await red.status('pace-outage', /down|refuses/);
      await sleep(3000);
      const began = performance.now();
      service.measure();
      await sleep(8000);
      assert.ok(service.measure().calls <= (1.5 * (performance.now() - began)) / 1000);
      service.down = false;
      await red.status('pace-outage', /it accepts/, 60);
    }
    await settles(service);
    assert.equal(await parkedIn('outage'), 0);
  });
});

test('Call an API without flooding it: every message is served, through refusals and failed connections', async () => {
  const service = api.services.example;
  await rabbit.fill('api.calls', 300);
  const flow = changed('Messaging/Call an API without flooding it', {
    broker: { mode: 'amqp', url: rabbit.url },
    'http request': { url: `${api.url}example` },
  });
  await red.deploy(flow);
  service.down = 'reset';
  await press(red, flow);
  await until(() => service.counts.refused >= 2);
  service.down = false;
  await until(
    () => service.served.size === 300,
    () => `300 served, not ${service.served.size}`,
    120,
  );
  await red.status(idOf(flow, 'adaptive'), /it accepts/);
  assert.equal(await parkedIn('api.calls'), 0);
});

test('a set rate holds from the first delivery, at every kind of deploy', async () => {
  await rabbit.fill('set', 6000);
  const flowWith = (consumer) => [
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    {
      id: 'consumer',
      type: 'headroom-consumer',
      broker: 'broker',
      queue: 'set',
      ...consumer,
      wires: [['ack', 'got'], ['pace']],
    },
    { id: 'pace', type: 'headroom-adaptive', setpoint: 20, wires: [['consumer']] },
    { id: 'ack', type: 'headroom-ack', wires: [] },
  ];
  for (const [type, name] of [
    ['full', 'first'],
    ['full', 'first'],
    ['nodes', 'second'],
    ['flows', 'third'],
  ]) {
    await red.deploy([]);
    if (type !== 'full') await red.deploy(flowWith({ name: 'before' }));
    red.received('got').length = 0;
    const began = performance.now();
    await red.deploy(flowWith({ name }), { type });
    await red.take('got', 30);
    const seconds = (performance.now() - began) / 1000;
    assert.ok(30 + red.received('got').length <= 20 * seconds + 5, `${type}: 30 in ${seconds} s`);
  }
});
