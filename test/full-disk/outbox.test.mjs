import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { numbers, publishing, relay } from '#support/amqp';
import { storedCount } from '#support/disk';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

test('on a full disk each message is either kept through kill -9 or sent to Catch', async (t) => {
  const userDir = scratchFolder();
  const store = join(userDir, 'headroom');
  mkdirSync(store);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', store]);
  t.after(() => execFileSync('umount', ['--lazy', store]));
  const rabbit = await startRabbit();
  t.after(() => rabbit.stop());
  let red = await startNodeRed({ userDir });
  t.after(() => red.stop());
  await rabbit.fill('full', 0);
  const network = await relay(t, rabbit.port);
  network.down();

  await red.deploy(publishing(network.url, { routingKey: 'full' }));
  await red.send('publisher', ...numbers(10_000).map((number) => ({ payload: String(number).padEnd(300) })));
  assert.equal((await red.status('publisher', /Free disk space/)).fill, 'red');
  await until(
    async () => (await storedCount(red)) + red.received('catch').length === 10_000,
    'all to be stored or refused',
    60,
  );
  const refused = new Set(red.received('catch').map(({ payload }) => Number(payload)));
  const kept = numbers(10_000).filter((number) => !refused.has(number));
  assert.ok(refused.size > 1000 && kept.length > 2000, `${refused.size} refused`);
  assert.match(red.errors()[0], /^Free disk space/);

  await red.stop('SIGKILL');
  await network.up();
  red = await startNodeRed({ userDir });
  const arrived = await rabbit.take('full', kept.length);
  assert.deepEqual(
    arrived.map(({ content }) => Number(content)),
    kept,
  );
  assert.equal((await red.status('publisher', new RegExp(`^${kept.length} confirmed$`))).fill, 'green');
});
