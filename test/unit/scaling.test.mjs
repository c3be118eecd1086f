import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpuReadings } from '#src/scaling/cpu-policy';
import { Keda } from '#src/scaling/keda';
import { Knative } from '#src/scaling/knative';
import { KubernetesHpa } from '#src/scaling/kubernetes';
import { readSample } from '#src/scaling/sample';
import { eliot, proliot } from '#src/scaling/thresholds';

const ask = (policy, payload, fleet, { second = 0, ...msg } = {}) =>
  policy.decide(readSample({ payload, fleet: { min: 1, max: 100, ...fleet } }, second * 1000), msg);
const usual = { upper: 80, lower: 20 };

test('Eliot moves by one on the CPU, and waits for a boot, a drain or a limit', () => {
  const counts = [
    [81, {}],
    [80, {}],
    [19, {}],
    [99, { booting: 1 }],
    [1, { draining: 1 }],
    [99, { max: 3 }],
    [1, { min: 3 }],
  ];
  assert.deepEqual(
    counts.map(([cpu, fleet]) => ask(eliot(usual), cpu, { ready: 3, ...fleet }).count),
    [4, 3, 2, 4, 3, 3, 3],
  );
  assert.equal(ask(eliot(usual), 80.2, { ready: 3 }).decision.reason, 'The CPU is just above the limit of 80 %');
  assert.deepEqual(ask(eliot(usual), 99, { ready: 3, max: 3 }).decision, {
    action: 'none',
    reason: 'The CPU is 99 %, above the limit of 80 %, but the maximum is 3',
    from: 3,
    to: 3,
    readings: { cpu: 99 },
    cpu: 99,
  });
});

test('in Proliot the forecast only adds and aging only removes, after a warm-up with wider limits', () => {
  const policy = proliot(usual, { upper: 90, lower: 10 });
  const action = (cpu, value, smoothed) =>
    ask(policy, cpu, { ready: 3 }, { forecast: value && { value }, smoothed }).decision.action;
  assert.deepEqual(
    [action(40, 84, 10), action(95, 70, 95), action(40, 5, 40), action(40, 40, 19)],
    ['allocate', 'none', 'none', 'deallocate'],
  );
  assert.deepEqual(
    [action(85, null, 85), action(91, null, 9), action(15, null, 9), action(9, null, 50)],
    ['none', 'allocate', 'none', 'deallocate'],
  );
  assert.throws(() => ask(policy, 50, { ready: 3 }), /wire an arima and an aging node/);
});

test("Kubernetes' HPA has its tolerance, its cap, its period and its stabilization", () => {
  const fresh = () => new KubernetesHpa({ target: 50, period: 15, stabilization: 300 });
  assert.equal(ask(fresh(), 54, { ready: 10 }).count, 10);
  assert.equal(ask(fresh(), 61, { ready: 10 }).count, 13);
  assert.equal(ask(fresh(), 70, { ready: 10, booting: 3 }).count, 13);
  assert.equal(ask(fresh(), 90, { ready: 10, booting: 3 }).count, 18);
  assert.equal(ask(fresh(), 400, { ready: 3 }).count, 6);

  const policy = fresh();
  const counts = Array.from({ length: 32 }, (_, step) => ask(policy, 10, { ready: 10 }, { second: 10 * step }).count);
  assert.equal(counts.indexOf(2), 30);
  assert.equal(counts[31], 10, 'between two periods it keeps the count');
});

test('a policy on the CPU wakes an empty fleet for work, and decides nothing without a reading', () => {
  const count = (fleet) => ask(onCpuReadings(eliot(usual)), 0, { min: 0, ...fleet }).count;
  const busy = { offered: 2, served: 0 };
  assert.equal(count({ ready: 0 }), 0);
  assert.equal(count({ ready: 0, requests: busy }), 1);
  assert.equal(count({ ready: 0, booting: 3 }), 3);
  assert.equal(count({ ready: 3, cpuStale: true }), 3);
  assert.equal(count({ ready: 1, requests: busy }), 1);
  assert.equal(count({ ready: 1, requests: { offered: 0, served: 0 } }), 0);
  assert.throws(() => count({ ready: 1, queue: { backlog: 5 } }), /^Error: use the planner/);
});

test('KEDA takes the higher trigger, with the tolerance, the cap and the stabilization of an HPA', () => {
  const fresh = () => new Keda({ queueLength: 10, messageRate: 2, stabilization: 300 });
  const count = (policy, ready, queue, second) => ask(policy, 0, { min: 0, ready, queue }, { second }).count;
  assert.equal(count(fresh(), 5, { backlog: 60, inProgress: 5, arrived: 2 }), 7);
  assert.equal(count(fresh(), 5, { backlog: 0, arrived: 15 }), 8);
  assert.equal(count(fresh(), 10, { backlog: 108 }), 10);
  assert.equal(count(fresh(), 1, { backlog: 900 }), 5);

  const policy = fresh();
  count(policy, 5, { backlog: 50 }, 0);
  assert.deepEqual([count(policy, 5, { backlog: 0 }, 290), count(policy, 5, { backlog: 0 }, 300)], [5, 0]);
});

test('Knative follows a minute of concurrency, panics at twice the fleet, and at most halves', () => {
  const policy = new Knative({ metric: 'concurrency', target: 10, scaleDownDelay: 0 });
  const count = (second, ready, concurrency) =>
    ask(policy, 0, { ready, requests: { offered: 1, served: 1, concurrency } }, { second }).count;
  assert.deepEqual([count(0, 4, 40), count(10, 4, 60), count(20, 5, 200)], [4, 5, 20]);
  assert.deepEqual([count(70, 20, 10), count(80, 20, 10)], [20, 10]);
});

test("KEDA's stabilization window can be short, and its last worker still waits for the cooldown", () => {
  const policy = new Keda({ queueLength: 10, stabilization: 30 });
  const count = (second, backlog) => ask(policy, 0, { min: 0, ready: 5, queue: { backlog } }, { second }).count;
  assert.deepEqual([count(0, 50), count(20, 0), count(30, 0), count(300, 0)], [5, 5, 1, 0]);
});

test('Knative can follow requests a second, and delay a scale-down', () => {
  const policy = new Knative({ metric: 'rps', target: 10, scaleDownDelay: 120 });
  const count = (second, offered) => ask(policy, 0, { ready: 6, requests: { offered, served: 1 } }, { second }).count;
  assert.deepEqual([count(0, 60), count(100, 40), count(120, 40)], [6, 6, 4]);
});
