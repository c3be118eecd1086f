import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { numbers, publishing } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startCluster } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

let red, cluster;
before(async () => ([red, cluster] = await Promise.all([startNodeRed(), startCluster()])));
after(async () => {
  await red?.stop();
  await cluster?.stop();
});

test('a publisher fails no message when the node that it uses, and that leads its queue, is killed', async () => {
  const [first, second] = cluster.nodes;
  await first.fill('replicated', 0, { declare: { arguments: { 'x-queue-type': 'quorum' } } });
  await red.deploy(publishing(cluster.urls, { routingKey: 'replicated' }));
  await red.status('publisher', /^0 confirmed/);

  const [batches, size] = [100, 50];
  for (const batch of numbers(batches)) {
    await red.send('publisher', ...numbers(size, batch * size).map((payload) => ({ payload })));
    if (batch === 20) await first.kill();
    await sleep(50);
  }
  await red.take('confirmed', batches * size, 120);
  assert.deepEqual(red.errors(), []);
  assert.equal((await red.status('publisher', /^5000 confirmed$/)).fill, 'green');

  const held = await until(async () => {
    const count = await second.ready('replicated');
    return count >= batches * size && count;
  });
  const distinct = new Set((await second.take('replicated', held)).map(({ content }) => Number(content)));
  assert.deepEqual([...distinct], numbers(batches * size));
});
