// The planner in a closed loop with single requests: whatever the service, an overload is met, and not by far too much.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Random } from '#src/lab/random';
import { fitKnee } from '#src/planner/demand/knee';
import { ServiceModel } from '#src/planner/demand/service-model';
import { restoreState, STATE_VERSION } from '#src/planner/state';
import { simulate } from '#support/job-simulator';
import { faultsOf, overloadedService, runOverload } from '#support/overloads';
import { plannerWith } from '#support/scaling';

const RUNS = 80;

test('an overloaded fleet grows within 15 s and two samples, ends up prompt, and is not twice too large', () => {
  for (let seed = 1; seed <= RUNS; seed++) {
    const service = overloadedService(seed);
    assert.deepEqual(faultsOf(service, runOverload(plannerWith(), service)), [], JSON.stringify(service));
  }
});

for (const [behaviour, seeds] of Object.entries({
  'a fleet that would need minutes to work off its queue grows': [100337],
  'clients that wait for their answers are not left with too few instances': [100017, 100112, 100293, 100359],
  'a capacity that was measured while some instances were idle does not keep the fleet too large': [100398, 101440],
})) {
  test(behaviour, () => {
    for (const service of seeds.map((seed) => overloadedService(seed))) {
      assert.deepEqual(faultsOf(service, runOverload(plannerWith(), service)), [], JSON.stringify(service));
    }
  });
}

test('trials that rest on few answers do not take the fleet to its maximum', () => {
  const records = runOverload(plannerWith(), overloadedService(100329));
  assert.ok(records.every(({ count }) => count < 25));
});

test('43 requests a second, from the moment that a service of 10 a second is ready, get their instances at once', () => {
  for (const excess of ['shared', 'instance']) {
    for (const interval of [1, 2, 5, 10]) {
      const plant = { kind: 'requests', seconds: 400, rate: () => 43, jobSeconds: () => 0.1, bootSeconds: 2 };
      const records = simulate(plannerWith(), { ...plant, excess, interval });
      const what = `${excess}, each ${interval} s`;
      assert.ok(records.find(({ count }) => count >= 5).time <= 20, what);
      assert.ok(
        records.every(({ count }) => count <= 8),
        what,
      );
      const slow = records.filter(({ time, latency }) => time > 100 && latency > 400);
      assert.deepEqual(slow, [], what);
    }
  }
});

test('a service whose answers take seconds does not wait at two instances while it falls behind', () => {
  for (const interval of [2, 5, 10]) {
    const plant = { kind: 'requests', seconds: 100, rate: () => 3, jobSeconds: () => 2, bootSeconds: 2 };
    const records = simulate(plannerWith(), { ...plant, excess: 'instance', interval });
    assert.ok(records.find(({ count }) => count >= 6).time <= 60, `each ${interval} s`);
  }
});

test('the reasons name the errors of a service that sheds load, and the work that waits for a first instance', () => {
  const plant = { kind: 'requests', seconds: 400, rate: () => 200, slots: 5, jobSeconds: () => 0.1 };
  const reasons = (options) => simulate(plannerWith(), { ...plant, ...options }).map(({ decision }) => decision.reason);
  const shedding = reasons({ excess: 'shed', bootSeconds: 2 }).join('\n');
  assert.match(shedding, /^\d+ % of requests get 5xx/m);
  assert.doesNotMatch(shedding, /Answers take/);
  const waking = reasons({ seconds: 20, initial: 0, min: 0, bootSeconds: 60 });
  assert.equal(waking[1], 'Work waits for the first instance, so the fleet stays at 1');
});

test('with answers of 2 to 10 s, the fleet still reaches the count that an open load needs within five minutes', () => {
  for (let seed = 1; seed <= 24; seed++) {
    const serviceSeconds = [2, 5, 10][seed % 3];
    const service = { ...overloadedService(seed), slots: 1, serviceSeconds, load: 'open', bottleneck: Infinity };
    const { start, size } = service;
    const records = runOverload(plannerWith(), service);
    assert.ok(
      records.some(({ time, count }) => time > start && time <= start + 300 && count >= size),
      JSON.stringify(service),
    );
  }
});

test('a slow service that has room for every request ends up on one instance', () => {
  for (const interval of [2, 5, 10]) {
    const plant = { kind: 'requests', seconds: 900, rate: () => 5, slots: 10_000, jobSeconds: () => 20 };
    assert.equal(simulate(plannerWith(), { ...plant, bootSeconds: 2, interval }).at(-1).count, 1, `each ${interval} s`);
  }
});

test('a healthy service with widely varying answers of seconds, started under load, usually ends up on one instance', () => {
  const counts = [];
  for (let seed = 1; seed <= 12; seed++) {
    const jobSeconds = (_, __, random) => -[2, 5, 10][seed % 3] * Math.log(random.uniform());
    const plant = { kind: 'requests', seconds: 900, rate: () => 5, slots: 10_000, jobSeconds, bootSeconds: 2, seed };
    counts.push(simulate(plannerWith(), { ...plant, interval: seed % 2 ? 2 : 10 }).at(-1).count);
  }
  assert.ok(Math.max(...counts) <= 3 && counts.filter((count) => count === 1).length >= 10, `${counts}`);
});

test('the knee and the capacity are found from the answers of a fleet below the knee and one above it', () => {
  const random = new Random(1);
  for (let run = 0; run < 200; run++) {
    const [knee, capacity] = [2 + 40 * random.uniform(), 1 + 500 * random.uniform()];
    const counts = [Math.ceil(0.4 * knee), Math.ceil(2 * knee)];
    const phases = counts.map((count) => {
      const seconds = 2000 / (capacity * Math.min(count, knee));
      return [count, { seconds, instanceSeconds: count * seconds, served: 2000 + Math.sqrt(2000) * random.normal() }];
    });
    const fit = fitKnee(new Map(phases), counts[1]);
    assert.ok(Math.abs(fit.knee.best / knee - 1) < 0.15, `${fit.knee.best} for ${knee}`);
    assert.ok(Math.abs(fit.full.served / fit.full.instanceSeconds / capacity - 1) < 0.15, `${capacity}`);
  }
});

test('a load that rises and falls while the first trial runs is not left with too few instances', () => {
  for (let seed = 1; seed <= 5; seed++) {
    const rate = (time) => (time < 15 ? 200 : time < 60 ? 600 : 480);
    const plant = { kind: 'requests', seconds: 200, rate, slots: 10, jobSeconds: () => 0.2, initial: 5, seed };
    const late = simulate(plannerWith(), plant).filter(({ time, count }) => time > 60 && count < 10);
    assert.deepEqual(late, [], `seed ${seed}`);
  }
});

const secondsSlow = (records) => 10 * records.filter(({ latency }) => latency > 1500).length;

test('a queue that drains at the maximum is not taken for the usual time of an answer', () => {
  const plant = { kind: 'requests', jobSeconds: () => 0.1, excess: 'instance' };
  const rate = (time) => (time < 400 ? 143 : 12);
  for (let seed = 1; seed <= 4; seed++) {
    const last = simulate(plannerWith(), { ...plant, seconds: 900, rate, max: 5, interval: 5, seed }).at(-1);
    assert.ok(last.count >= 2 && last.latency < 400, `seed ${seed}: ${last.count} instances, ${last.latency} ms`);
    const records = simulate(plannerWith(), { ...plant, seconds: 600, rate: () => 43, max: 6, bootSeconds: 30, seed });
    assert.ok(secondsSlow(records) <= 100, `seed ${seed}: ${secondsSlow(records)} s`);
  }
});

test('a service that becomes slower during its trial is not taken to have a bottleneck for long', () => {
  const jobSeconds = (time) => (time > 15 ? 0.3 : 0.1);
  for (let seed = 1; seed <= 4; seed++) {
    const plant = { kind: 'requests', seconds: 900, rate: () => 30, jobSeconds, bootSeconds: 3, excess: 'instance' };
    const slow = secondsSlow(simulate(plannerWith(), { ...plant, seed }));
    assert.ok(slow <= 400, `seed ${seed}: ${slow} s`);
  }
});

test('a fleet whose queue is draining still follows a load that rises', () => {
  const rate = (time) => Math.min(120, 12 + time / 3);
  for (let seed = 1; seed <= 4; seed++) {
    const plant = { kind: 'requests', seconds: 600, rate, jobSeconds: () => 0.1, bootSeconds: 60, excess: 'instance' };
    const records = simulate(plannerWith(), { ...plant, seed });
    // The load reaches its top at 324 s, and then it needs more than 12 instances.
    const { ready } = records.find(({ time }) => time >= 324);
    assert.ok(ready > 12, `seed ${seed}: ${ready} instances`);
  }
});

test('a planner remembers after a restart that its service sheds load', () => {
  const planner = plannerWith();
  const plant = { kind: 'requests', rate: () => 200, slots: 5, jobSeconds: () => 0.1, excess: 'shed', bootSeconds: 2 };
  simulate(planner, { ...plant, seconds: 400 });
  const state = restoreState(JSON.parse(JSON.stringify({ version: STATE_VERSION, state: planner.save() })));
  assert.equal(new ServiceModel(state.demand.requests).shedsLoad, true);
});
