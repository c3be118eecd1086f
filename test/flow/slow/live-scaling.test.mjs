// The stock loops on real processes. Outcomes are asserted here; `npm run bench -- live-scaling` gives the times.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { changed, idOf, press } from '#support/experiments';
import { burstOfJobs, callColdService, overloadService } from '#support/live-scaling';
import { startNodeRed, tap } from '#support/node-red';
import { call } from '#support/proxy';
import { startRabbit } from '#support/rabbitmq';
import { freePort, sleep, until } from '#support/wait';

async function nodeRed(t) {
  const red = await startNodeRed();
  t.after(() => red.deploy([]).finally(() => red.stop()));
  return red;
}

describe('live scaling', { concurrency: true }, () => {
  test('an overloaded service whose CPU says nothing comes to answer quickly, on at most twice the five that it needs', async (t) => {
    const red = await nodeRed(t);
    const { quickAfter, instances, failed } = await overloadService(red, 150);
    assert.notEqual(quickAfter, undefined);
    assert.ok(instances >= 5 && instances <= 10, `${instances} instances`);
    assert.deepEqual([failed, red.errors()], [0, []]);
  });

  test('HTTP at zero', async (t) => {
    const red = await nodeRed(t);

    await t.test('a request wakes the fleet with no sample due, and is held through the boot', async () => {
      const { status } = await callColdService(red, { monitor: { interval: 3600 } });
      assert.deepEqual([status, red.errors()], [200, []]);
    });

    await t.test('the example wakes, goes back to zero, and wakes again', async () => {
      const port = await freePort();
      const url = `http://127.0.0.1:${port}/events`;
      const flow = changed('Scaling/Scale to zero', {
        proxy: { port },
        'http request': { url },
        planner: { idleSeconds: 5 },
      });
      tap(flow, idOf(flow, 'GET /events'), 'answers');
      await red.deploy(flow);
      await press(red, flow);
      await red.status(idOf(flow, 'proxy'), /no back end/);
      await press(red, flow, 'Call once');
      assert.equal((await red.next('answers')).payload.type, 'EPCISQueryDocument');
      await red.status(idOf(flow, 'allocator'), /^1 ready$/);
      await red.status(idOf(flow, 'allocator'), /^0 ready$/, 60);
      assert.deepEqual([(await call(url)).status, red.errors()], [200, []]);
    });
  });

  test('workers on RabbitMQ', async (t) => {
    const rabbit = await startRabbit({ management: true });
    const red = await nodeRed(t);
    t.after(() => rabbit.stop());

    await t.test('they keep the promise through a burst that one could not, and go to zero', async () => {
      const { longestWait, workers, left } = await burstOfJobs(red, rabbit, rabbit, 600);
      assert.ok(longestWait <= 30 && workers > 1, `${workers} workers took ${longestWait} s`);
      assert.deepEqual([left, red.errors()], [0, []]);
    });

    await t.test('the example estimates the wait beside its promise, and empties its queue', async () => {
      const flow = changed('Scaling/Queue workers', {
        broker: { url: rabbit.url, managementUrl: rabbit.managementUrl },
        fleet: { credentials: { demoUrl: rabbit.url } },
      });
      tap(flow, idOf(flow, 'planner'), 'decisions');
      await red.deploy(flow);
      await press(red, flow);
      await red.status(idOf(flow, 'queue-monitor'), /^0 waiting.* 1 ready/);
      await press(red, flow, 'Add 1,000 jobs');
      const { decision } = await until(() => red.received('decisions').find(({ decision }) => decision.wait > 0));
      assert.equal(decision.maxWait, 30);
      await until(async () => !(await rabbit.ready('headroom.jobs')) || sleep(1000), 'the queue to empty', 90);
      assert.deepEqual(red.errors(), []);
    });
  });
});
