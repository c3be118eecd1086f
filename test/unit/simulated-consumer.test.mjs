import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SimulatedConsumer, THESIS_RATES } from '#src/lab/simulated-consumer';

/** Takes `count` samples in lock step. */
function samples(count, { seed = 1, prefetch = 1, rateLimit = null }) {
  return new Promise((resolve, failed) => {
    const taken = [];
    const sample = (msg) => {
      if (taken.push(msg) < count) return consumer.proceed(msg.timestamp);
      consumer.stop();
      resolve(taken);
    };
    const options = { prefetch, rateLimit, interval: 5 };
    const consumer = new SimulatedConsumer({ speed: 'lockstep', seed }, options, { sample, failed });
    consumer.start();
  });
}
const rates = async (count, options) => (await samples(count, options)).map((msg) => msg.payload);

test("the mean rate is the thesis's at each prefetch, and flat above 10", async () => {
  for (const prefetch of [1, 2, 5, 10, 300]) {
    const mean = (await rates(2000, { prefetch })).reduce((sum, rate) => sum + rate) / 2000;
    assert.ok(Math.abs(mean / THESIS_RATES[Math.min(prefetch, 10) - 1] - 1) < 0.01, `${mean} at ${prefetch}`);
  }
});

test('the same seed gives the same rates, and another seed others', async () => {
  assert.deepEqual(await rates(20, { seed: 7 }), await rates(20, { seed: 7 }));
  assert.notDeepEqual(await rates(20, { seed: 7 }), await rates(20, { seed: 8 }));
});

test('a rate limit holds, and samples lie one interval apart', async () => {
  const [first, second] = await samples(2, { prefetch: 10, rateLimit: 1234 });
  assert.deepEqual([first.payload, second.payload, second.timestamp - first.timestamp], [1234, 1234, 5000]);
});

test('in lock step, a sample that is not answered stops the run with an error', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const stalled = new Promise((failed) => {
    const sample = () => queueMicrotask(() => t.mock.timers.tick(5000));
    const options = { prefetch: 1, rateLimit: null, interval: 5 };
    new SimulatedConsumer({ speed: 'lockstep', seed: 1 }, options, { sample, failed }).start();
  });
  assert.match((await stalled).message, /no answer to a sample in 5 s.*wire the loop back to the consumer/);
});
