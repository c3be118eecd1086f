import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { consuming, script } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startCluster } from '#support/rabbitmq';
import { acking, numbers, quorum, upTo } from '#support/tabs';
import { until } from '#support/wait';

let red, cluster;
before(async () => ([red, cluster] = await Promise.all([startNodeRed(), startCluster()])));
after(async () => {
  await red?.stop();
  await cluster?.stop();
});

test('when the node in use dies, what was held through prefetch changes comes again, and so does a retry', async () => {
  const [used, other] = cluster.nodes;
  await other.fill('jobs', 40, { declare: quorum() });
  await red.deploy([
    ...consuming(cluster.urls, { queue: 'jobs', prefetch: 5 }, ['work']),
    script('work', "return flow.get('open') ? [msg, null] : [null, msg];", ['ack', 'done'], ['held']),
    script('open', "flow.set('open', true); return msg;", ['opened']),
    acking('retry', { action: 'requeue', delay: 4 }),
  ]);
  const [first] = await red.take('held', 5);
  for (const prefetch of [10, 15, 20]) {
    await red.send('consumer', { payload: prefetch });
    await red.take('held', 5);
  }
  await red.send('retry', first);
  await until(async () => (await other.ready('headroom.jobs.delay.4s').catch(() => 0)) === 1);
  await red.next('held');

  await red.send('open', {});
  await red.next('opened');
  await used.kill();
  const seen = () => new Set(numbers(red.received('done')));
  await until(
    () => seen().size === 40,
    () => `40 messages, got ${[...seen()]}`,
    240,
  );
  assert.deepEqual(
    [...seen()].sort((a, b) => a - b),
    upTo(40),
  );
});
