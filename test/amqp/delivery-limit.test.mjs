// A quorum queue drops a message that it has taken back too often: by default after 20 times, from RabbitMQ 4 on.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { consuming, relay } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, numbers, openTab, quorum, upTo } from '#support/tabs';
import { until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

/** RabbitMQ 3 has to be given the limit. */
const limited = (more) => quorum({ ...(rabbit.version.startsWith('3') && { 'x-delivery-limit': 20 }), ...more });
const holds = (queue, count) =>
  until(async () => (await rabbit.ready(queue).catch(() => 0)) === count, `${count} in ${queue}`);

async function drain(tab, queue, count) {
  await tab.deploy(consuming(rabbit.url, { queue, prefetch: 50 }, ['ack', 'done']));
  const seen = () => new Set(numbers(tab.received('done')));
  await until(
    () => seen().size === count,
    () => `${count} messages, got ${seen().size}`,
  );
  assert.deepEqual(
    [...seen()].sort((a, b) => a - b),
    upTo(count),
  );
}

describe('delivery limits', { concurrency: true }, () => {
  test('more requeues than the limit lose nothing', async (t) => {
    const tab = openTab(t, red, 'requeued');
    await rabbit.fill('requeued', 10, { declare: quorum({ 'x-delivery-limit': 2 }) });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'requeued', prefetch: 10 }, ['retry', 'got']),
      acking('retry', { action: 'requeue', delay: 0.02, attempts: 5 }),
    ]);
    await holds('headroom.requeued.parked', 10);
    assert.equal(tab.received('got').length, 50);
  });

  test('24 redeploys of a slow single-active consumer lose nothing', async (t) => {
    const tab = openTab(t, red, 'deploys');
    await rabbit.fill('deploys', 300, { declare: limited({ 'x-single-active-consumer': true }) });
    for (const round of upTo(24)) {
      await tab.deploy(consuming(rabbit.url, { queue: 'deploys', name: `round ${round}` }, [`got${round}`]));
      await tab.next(`got${round}`);
    }
    await drain(tab, 'deploys', 300);
  });

  test('nor do redeploys under a low limit that a policy sets', async (t) => {
    const tab = openTab(t, red, 'policy');
    await rabbit.ctl('set_policy', 'limit', '^policy$', '{"delivery-limit": 3}');
    await rabbit.fill('policy', 5, { declare: quorum() });
    for (const round of upTo(8)) {
      await tab.deploy(
        consuming(rabbit.url, { queue: 'policy', prefetch: 5, name: `round ${round}` }, [`got${round}`]),
      );
      await tab.take(`got${round}`, 5);
    }
    await drain(tab, 'policy', 5);
  });

  test('a single-active consumer under a limit that a policy sets reads little ahead, and keeps its order', async (t) => {
    const tab = openTab(t, red, 'ahead');
    const network = await relay(t, rabbit.port);
    await rabbit.ctl('set_policy', 'ahead', '^ahead', '{"delivery-limit": 2}');
    await rabbit.fill('ahead', 200, { declare: quorum({ 'x-single-active-consumer': true }) });
    await tab.deploy(consuming(network.url, { queue: 'ahead' }));
    for (let round = 0; round < 3; round++) {
      assert.equal((await tab.next('got')).payload, '0');
      assert.ok((await rabbit.ready('ahead')) >= 200 - 2 * 32 * (round + 1));
      network.cut();
    }
    // A deploy in the instant of subscribing would be one more return.
    await tab.next('got');
    await drain(tab, 'ahead', 200);
  });

  test('Order by keeps its order when the copies come back too, under a limit for all queues', async (t) => {
    const tab = openTab(t, red, 'rotated');
    await rabbit.ctl('set_policy', 'rotated', 'rotated', '{"delivery-limit": 4}');
    await rabbit.fill('rotated', 200, { declare: quorum({ 'x-single-active-consumer': true }) });
    const settings = { queue: 'rotated', orderBy: 'amqp.routingKey', ceiling: 10 };
    for (const round of upTo(7)) {
      await tab.deploy(consuming(rabbit.url, { ...settings, name: `round ${round}` }, [`got${round}`]));
      assert.equal((await tab.next(`got${round}`)).payload, '0');
    }
    await tab.deploy(consuming(rabbit.url, settings, ['ack', 'done']));
    const seen = () => [...new Set(numbers(tab.received('done')))];
    await until(() => seen().length === 200, '200 messages', 60);
    assert.deepEqual(seen(), upTo(200));
  });

  test('more lost connections than the limit lose nothing', async (t) => {
    const tab = openTab(t, red, 'cuts');
    const network = await relay(t, rabbit.port);
    await rabbit.fill('cuts', 5, { declare: quorum({ 'x-delivery-limit': 4 }) });
    await tab.deploy(consuming(network.url, { queue: 'cuts', prefetch: 20 }));
    for (let round = 0; round < 7; round++) {
      await until(() => new Set(numbers(tab.received('got'))).size === 5);
      tab.received('got').length = 0;
      network.cut();
    }
    await drain(tab, 'cuts', 5);
  });
});

test('a broker that is short of memory, and so takes no copy, still has its returned messages consumed', async (t) => {
  const tab = openTab(t, red, 'short');
  await rabbit.fill('short', 20, { declare: limited() });
  await tab.deploy(consuming(rabbit.url, { queue: 'short', prefetch: 20 }));
  await tab.take('got', 20);
  await rabbit.ctl('set_vm_memory_high_watermark', 'absolute', '1MB');
  await drain(tab, 'short', 20);
});
