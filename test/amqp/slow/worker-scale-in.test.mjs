// A scale-in of real workers on a real RabbitMQ ends no job.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { freePort, sleep, until } from '#support/wait';

const command = `exec "${process.execPath}" "${join(root, 'test/fixtures/job-worker.cjs')}"`;
let rabbit;
before(async () => (rabbit = await startRabbit({ management: true })));
after(() => rabbit?.stop());

/** Starts `count` workers, of which only the newest has a job. With no other sign, the newest would be the first to go. */
async function startBusyFleet(t, queue, count, { managementUrl = rabbit.managementUrl, env }) {
  const red = await startNodeRed();
  t.after(() => red.stop());
  await rabbit.fill(queue, 0);
  await red.deploy([
    { id: 'broker', type: 'headroom-broker', url: rabbit.url, managementUrl },
    {
      id: 'fleet',
      type: 'headroom-fleet',
      role: 'worker',
      command,
      min: 0,
      drainSeconds: 1,
      env: { BROKER_URL: rabbit.url, QUEUE: queue, ...env },
    },
    {
      id: 'monitor',
      type: 'headroom-queue-monitor',
      fleet: 'fleet',
      broker: 'broker',
      queue,
      interval: 1,
      wires: [['samples']],
    },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [['events'], ['output']] },
  ]);
  const said = (line) => red.received('output').flatMap(({ payload, topic }) => (payload === line ? topic : []));
  for (let workers = 1; workers <= count; workers++) {
    await red.send('allocator', { payload: workers });
    await until(() => said('consuming').length === workers, 'a worker', 90);
  }
  const hasFigures = () => red.received('samples').some(({ fleet }) => fleet.queue.inProgress !== undefined);
  if (managementUrl === rabbit.managementUrl) await until(hasFigures, 'figures', 90);

  const doneFile = join(scratchFolder(), 'done');
  await rabbit.fill(queue, count, { body: (index) => (index === count - 1 ? doneFile : root) });
  await until(() => said('started').length === count && said('finished').length === count - 1);
  const busy = said('started').find((id) => !said('finished').includes(id));
  const had = (event) => red.received('events').flatMap(({ topic, payload }) => (topic === event ? payload.id : []));
  return { red, said, had, busy, finishJob: () => writeFileSync(doneFile, '') };
}

describe('at a scale-in', { concurrency: true }, () => {
  test('the idle workers go, and the busy one stays', async (t) => {
    const { red, had, busy } = await startBusyFleet(t, 'told', 3, {});
    red.received('samples').length = 0;
    await until(() => red.received('samples').some(({ fleet }) => fleet.queue.inProgress === 1), 'the job', 90);
    await red.send('allocator', { payload: 1 });
    await until(() => had('removed').length === 2, 'two removals', 90);
    assert.ok(!had('draining').includes(busy));
  });

  for (const [what, settings] of [
    ['without the management API', async () => ({ managementUrl: `http://127.0.0.1:${await freePort()}` })],
    ['and one that ignores SIGTERM is forced after its job', () => ({ env: { IGNORES_SIGTERM: 1 } })],
  ]) {
    test(`a busy worker outlives Drain time, ${what}`, async (t) => {
      const { red, said, had, busy, finishJob } = await startBusyFleet(t, what, 1, await settings());
      await red.send('allocator', { payload: 0 });
      await until(() => had('draining').length, 'its drain', 90);
      await sleep(4000);
      assert.deepEqual(had('removed'), []);
      finishJob();
      await until(() => had('removed').length, 'its removal', 90);
      assert.deepEqual([said('finished'), await rabbit.ready(what)], [[busy], 0]);
    });
  }
});
