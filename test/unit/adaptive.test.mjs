import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Adaptive } from '#src/control/adaptive';
import { Random } from '#src/lab/random';

/** Runs the loop on a service with `slots` places that each take `seconds`; `service(step)` gives both. */
function simulate(options, steps, service, { noise = 0, seed = 1, prefetch = 1, trip = 0 } = {}) {
  const controller = new Adaptive({ min: 1, max: 1000, ...options });
  const random = new Random(seed);
  let limit = null;
  return Array.from({ length: steps }, (_, step) => {
    const { slots, seconds } = service(step);
    const most = Math.min(prefetch / (seconds + trip), slots / seconds) * (1 + noise * random.normal());
    const rate = Math.min(most, limit ?? Infinity);
    const latency = 1000 * (rate < most || !rate ? seconds : Math.max(seconds, prefetch / rate - trip));
    const seen = { rate, prefetch };
    ({ prefetch, rateLimit: limit } = controller.take(
      { measurement: { value: rate, consumer: { prefetch, latency } } },
      step * 5000,
    ));
    return seen;
  });
}
const mean = (samples, key) => samples.reduce((sum, sample) => sum + sample[key], 0) / samples.length;

test('a rate is held from the second sample on, also when the cost of the work doubles', () => {
  const samples = simulate({ goal: 'rate', setpoint: 130 }, 20, (step) => ({
    slots: Infinity,
    seconds: step < 10 ? 0.05 : 0.1,
  }));
  assert.deepEqual(new Set(samples.slice(1).map(({ rate }) => rate)), new Set([130]));
  assert.ok(samples.every(({ prefetch }) => prefetch < 40));
});

test('a distant broker is allowed for', () => {
  const samples = simulate({ goal: 'rate', setpoint: 1000 }, 200, () => ({ slots: Infinity, seconds: 0.001 }), {
    trip: 0.15,
  });
  assert.ok(mean(samples.slice(10), 'rate') > 990);
});

test('a service that is full or has stalled is not flooded, and the rate returns when it recovers', () => {
  for (const slots of [0, 0.01, 2]) {
    const samples = simulate({ goal: 'rate', setpoint: 100 }, 210, (step) => ({
      slots: step > 5 && step < 200 ? slots : 50,
      seconds: 0.05,
    }));
    assert.ok(
      samples.every(({ prefetch }) => prefetch <= 2.5 * samples[5].prefetch),
      `${Math.max(...samples.map((s) => s.prefetch))}`,
    );
    assert.equal(samples.at(-1).rate, 100);
  }
});

test('full throughput is found and followed, with at most twice the prefetch needed', () => {
  const follows = (before, after, prefetch, seed) => {
    const service = (step) => ({ slots: step < 120 ? before : after, seconds: 0.02 });
    const samples = simulate({ goal: 'throughput' }, 240, service, { noise: 0.01, seed, prefetch });
    for (const [slots, settled] of [
      [before, samples.slice(70, 120)],
      [after, samples.slice(190)],
    ]) {
      assert.ok(mean(settled, 'rate') >= 0.95 * (slots / 0.02), `rate ${mean(settled, 'rate')}`);
      assert.ok(mean(settled, 'prefetch') <= 2 * slots, `prefetch ${mean(settled, 'prefetch')} for ${slots}`);
    }
  };
  const slots = fc.integer({ min: 1, max: 200 });
  fc.assert(fc.property(slots, slots, fc.constantFrom(1, 500), fc.nat(), follows), { seed: 1, numRuns: 200 });
});

test('a new setpoint is sent on at once, and a bad one changes nothing', () => {
  const controller = new Adaptive({ goal: 'rate', min: 1, max: 1000 });
  assert.deepEqual(controller.take({ setpoint: 0 }, 0), { prefetch: 1, rateLimit: 0 });
  assert.throws(() => controller.take({ setpoint: -1 }, 0), /at least 0/);
  assert.equal(controller.setpoint, 0);
});

test('what a larger window releases into a stalled service is not taken for throughput', () => {
  for (const options of [{ goal: 'rate', setpoint: 100 }, { goal: 'throughput' }]) {
    const controller = new Adaptive({ min: 1, max: 1000, ...options });
    let [prefetch, inFlight] = [4, 0];
    for (let second = 0; second < 100; second++) {
      const measured = Math.max(0, prefetch - inFlight);
      inFlight += measured;
      ({ prefetch } = controller.take(
        { measurement: { value: measured, consumer: { prefetch, inFlight, latency: 20 } } },
        1000 * second,
      ));
    }
    assert.ok(inFlight <= 10, `${inFlight} in flight`);
  }
});
