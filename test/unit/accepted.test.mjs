import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { AcceptedLimit } from '#src/control/accepted/accepted-limit';
import { simulateApi } from '#support/api-simulation';

const phasesOf = (limits) => limits.map((limit) => ({ limit }));
const between = (min, max) => fc.integer({ min: 0, max: 1000 }).map((draw) => min * (max / min) ** (draw / 1000));
const whole = (min, max) => between(min, max).map(Math.round);
const seed = fc.integer({ min: 1, max: 1e6 });
const check = (arbitraries, holds, numRuns) =>
  fc.assert(fc.property(fc.noBias(fc.record(arbitraries)), holds), {
    seed: 1,
    numRuns,
    endOnFailure: true,
  });

function assertMet(service, limits, { used = 0.9, refused = 0.02, stretch = 1.5, seed } = {}) {
  for (const [phase, result] of simulateApi(service, phasesOf(limits), { seed }).entries()) {
    const what = `${JSON.stringify(service)} at ${limits[phase]}: ${JSON.stringify(result)}`;
    assert.ok(result.used >= used && result.refused <= refused && result.stretch < stretch, what);
  }
}

const quiet = {
  seconds: 0.25,
  released: 0,
  accepted: 0,
  refused: 0,
  failed: 0,
  latency: 0,
  deviation: 0,
  concurrency: 1,
};

for (const kind of ['bucket', 'fixed', 'sliding']) {
  test(`a ${kind} quota that falls and rises is 90 % used, with at most 2 % refused`, () => {
    for (const retryAfter of [false, true]) assertMet({ kind, retryAfter }, [50, 15, 50]);
    assertMet({ kind, settle: 90, measure: 120 }, [5, 3, 8]);
    assertMet({ kind, latency: 0.01, settle: 30, measure: 15 }, [1000, 200, 3000]);
    assertMet({ kind, latency: 0.5 }, [200, 60, 120]);
  });
}

test('so is a quota that is counted over a minute', () => {
  for (const kind of ['fixed', 'sliding']) assertMet({ kind, window: 60, settle: 600, measure: 600 }, [20, 8]);
});

test('so is a limit on the calls in flight, with even or uneven work', () => {
  for (const spread of [0, 0.5]) {
    for (const limits of [
      [2, 1, 4],
      [10, 4, 20],
      [60, 20, 100],
    ])
      assertMet({ kind: 'concurrency', spread }, limits);
  }
});

test('a service that queues its calls is kept busy, near its unloaded latency', () => {
  assertMet({ kind: 'workers' }, [10, 4, 20]);
  assertMet({ kind: 'workers', spread: 0 }, [60, 1, 8]);
});

test('a service that becomes slower at any load is not starved', () => {
  const phases = [0.05, 0.3, 0.02].map((latency) => ({ limit: 100, latency }));
  for (const { used } of simulateApi({ kind: 'bucket' }, phases)) assert.ok(used > 0.9, `${used}`);
});

test('pauses of its own process are not taken for a slow service', () => {
  const [{ used }] = simulateApi({ kind: 'bucket', stall: 0.05, latency: 0.02, settle: 15 }, phasesOf([400]));
  assert.ok(used > 0.9, `${used}`);
});

test('a service that refuses one call in twenty at any rate is not starved', () => {
  assertMet({ kind: 'bucket', strays: 0.05, settle: 60, measure: 60 }, [300, 100], { used: 0.75, refused: 0.1 });
});

test('whatever the kind of limit, and however it moves, most of it is used and few calls are refused', () => {
  const service = {
    kind: fc.constantFrom('bucket', 'fixed', 'sliding', 'concurrency', 'workers'),
    rates: fc.array(whole(10, 150), { minLength: 2, maxLength: 2 }),
    latency: between(0.02, 0.5),
    spread: between(0.05, 0.6),
    burst: between(0.2, 5),
    retryAfter: fc.boolean(),
    seed,
  };
  const holds = ({ rates, seed, ...service }) => {
    const isAtOnce = ['concurrency', 'workers'].includes(service.kind);
    const limits = rates.map((rate) => (isAtOnce ? Math.ceil(rate * service.latency) : rate));
    assertMet({ ...service, settle: 60, measure: 60 }, limits, { used: 0.8, refused: 0.04, stretch: 2, seed });
  };
  check(service, holds, 60);
});

test('10 s after a short limit or outage has gone, the calls are fast again', () => {
  const trouble = {
    before: fc.oneof(fc.constant(0.001), between(0.2, 5)),
    seconds: between(1, 6),
    // Every call is refused, or a share of them, or all above a low rate.
    phase: fc.oneof(
      fc.constant({ strays: 1 }),
      fc.record({ strays: between(0.3, 0.9) }),
      fc.record({ limit: whole(2, 20) }),
    ),
    latency: between(0.005, 0.1),
    retryAfter: fc.boolean(),
    seed,
  };
  const holds = ({ before, seconds, phase, seed, ...service }) => {
    const phases = [
      { limit: 300, settle: 0, measure: before },
      { limit: 300, settle: 0, measure: seconds, ...phase },
      { limit: 300, settle: 10, measure: 2 },
    ];
    const rate = 300 * simulateApi({ kind: 'sliding', ...service }, phases, { seed })[2].used;
    assert.ok(rate >= 50, `${rate} calls a second`);
  };
  check(trouble, holds, 100);
});

test('whatever has happened before, it is never stuck', () => {
  const phase = fc.record({
    limit: whole(1, 100),
    strays: fc.constantFrom(0, 0, 0.05, 0.5, 1),
    latency: between(0.02, 2),
    measure: between(1, 90),
  });
  const history = {
    kind: fc.constantFrom('bucket', 'fixed', 'sliding', 'concurrency', 'workers'),
    phases: fc.array(phase, { minLength: 1, maxLength: 5 }),
    seed,
  };
  const holds = ({ kind, phases, seed }) => {
    const limit = ['concurrency', 'workers'].includes(kind) ? 10 : 100;
    const healthy = { limit, latency: 0.1, settle: 120, measure: 20 };
    const { used } = simulateApi({ kind, settle: 0 }, [...phases, healthy], { seed }).at(-1);
    assert.ok(used > 0.75, `${used} used`);
  };
  check(history, holds, 40);
});

test('a service that refuses every call gets only probes, and its quota again when it is back', () => {
  for (const retryAfter of [false, true]) {
    const service = { kind: 'concurrency', retryAfter, settle: 15, measure: 30 };
    const [, away, back] = simulateApi(service, phasesOf([5, 0, 5]));
    assert.ok(away.calls < 15, `${away.calls} calls`);
    assert.ok(back.used > 0.8, `${back.used}`);
  }
});

test('no call goes during the Retry-After of a service that accepts nothing', () => {
  const limit = new AcceptedLimit({ kind: 'rate', value: 50 });
  for (let count = 0; count < 5; count++) limit.observe({ ...quiet, released: 2, refused: 2, retryAfter: 10 });
  for (let count = 0; count < 39; count++) limit.observe(quiet);
  assert.equal(limit.limits.rate, 0);
  limit.observe(quiet);
  assert.ok(limit.limits.rate > 0);
});

test('a trickle or an empty queue neither raises nor lowers what has been found', () => {
  const limit = new AcceptedLimit({ kind: 'rate', value: 50 });
  for (let count = 0; count < 10_000; count++) {
    const calls = count % 7 ? 0 : 1;
    limit.observe({ ...quiet, released: calls, accepted: calls, latency: 0.02, starved: true });
  }
  assert.equal(limit.limits.rate, 50);
});

test('calls that fail or are parked do not raise the rate', () => {
  for (const accepted of [0, 1]) {
    const limit = new AcceptedLimit({ kind: 'rate', value: 40 });
    for (let count = 0; count < 400; count++)
      limit.observe({ ...quiet, released: 10, accepted, failed: 10 - accepted, latency: 0.02 * accepted });
    assert.equal(limit.limits.rate, 40);
    assert.equal(limit.limits.state, 'failing');
  }
});

test('a saved quota keeps its window, and one too low to be checked is raised', () => {
  const perMinute = { kind: 'rate', value: 0.5, window: 60 };
  assert.deepEqual(new AcceptedLimit(perMinute).quota, perMinute);
  assert.equal(new AcceptedLimit({ kind: 'rate', value: 0.02 }).limits.rate, 1);
});

test('whatever the samples, the limits stay numbers that a consumer can run at', () => {
  const count = fc.oneof(fc.constant(0), fc.nat(3), fc.nat(5000));
  const seconds = fc.double({ min: 0.001, max: 30, noNaN: true });
  const interval = fc.record({
    ...{ released: count, accepted: count, refused: count, failed: count },
    ...{ seconds, latency: fc.oneof(fc.constant(0), seconds), deviation: seconds },
    concurrency: fc.double({ min: 1, max: 1000, noNaN: true }),
    refusedConcurrency: fc.option(fc.integer({ min: 1, max: 1000 }), { nil: undefined }),
    starved: fc.boolean(),
    down: fc.nat(9).map((draw) => draw === 0),
  });
  const holds = (intervals) => {
    const limit = new AcceptedLimit();
    for (const next of intervals) {
      limit.observe(next);
      const { rate, concurrency } = limit.limits;
      assert.ok(rate > 0 && rate < 1e12 && concurrency >= 1 && concurrency < Infinity, `${rate}/s, ${concurrency}`);
    }
  };
  fc.assert(fc.property(fc.array(interval, { maxLength: 60, size: 'max' }), holds), { seed: 1, numRuns: 500 });
});
