import assert from 'node:assert/strict';
import { test } from 'node:test';
import { monitoring } from '#support/live-scaling';
import { startNodeRed } from '#support/node-red';
import { startCluster } from '#support/rabbitmq';
import { quorum } from '#support/tabs';
import { freePort, sleep } from '#support/wait';

test('a quorum queue with no leader is not taken for empty', async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const cluster = await startCluster();
  t.after(cluster.stop);
  const [leader, other, used] = cluster.nodes;
  await leader.fill('jobs', 40, { declare: quorum() });
  const managementUrl = `http://127.0.0.1:${await freePort()}`;
  await red.deploy(monitoring({ url: used.url, managementUrl }, 'jobs', { interval: 0.5 }));
  assert.equal((await red.next('samples')).payload, 40);

  // On 4.3, a quorum queue whose nodes are killed within seconds of its declaration does not recover.
  await sleep(12_000);
  await Promise.all([leader.kill(), other.kill()]);
  await red.status('monitor', /^Check the (broker and its )?cluster/, 90);
  await sleep(10_000);
  assert.deepEqual(
    red
      .received('samples')
      .splice(0)
      .filter(({ payload }) => payload !== 40),
    [],
  );

  await Promise.all([leader.start(), other.start()]);
  assert.equal((await red.next('samples', 120)).payload, 40);
});
