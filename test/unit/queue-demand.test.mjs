// The planner on queue workers, against single jobs that arrive at random.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSample } from '#src/scaling/sample';
import { simulate } from '#support/job-simulator';
import { faultsOf, overloadedWorkers, runWorkers } from '#support/queue-overloads';
import { plannerWith } from '#support/scaling';
import { atMost, during, highest, mean, workers } from '#support/simulated-runs';

const BACKLOG_ONLY = ['backlog'];

test('workers keep the promise through a batch, wake for it, and go when they have been idle', () => {
  for (const fields of [undefined, BACKLOG_ONLY]) {
    const plant = { seconds: 300, batch: { at: 25, jobs: 300 }, bootSeconds: 2, interval: 2, fields };
    const records = workers(plant, { idleSeconds: 100 });
    assert.equal(highest(during(records, 0, 25), 'count'), 0);
    atMost(highest(records, 'longestWait'), 30, 'the longest wait');
    assert.equal(during(records, 120)[0].count, 1);
    assert.equal(records.at(-1).count, 0);
  }
});

test('they keep it through a step, with little idle time, for jobs short and long, one or ten at a time', () => {
  for (const [plant, busy] of [
    [{ rate: (time) => (time < 600 ? 2 : 14) }, 8],
    [{ rate: (time) => (time < 600 ? 2 : 14), fields: BACKLOG_ONLY, interval: 2, bootSeconds: 3 }, 8],
    [{ rate: () => 0.5, jobSeconds: () => 12, interval: 2 }, 6],
    [{ rate: () => 0.5, jobSeconds: () => 12, interval: 2, fields: BACKLOG_ONLY }, 6],
    [{ rate: () => 20, jobSeconds: () => 2, slots: 10, initial: 8 }, 4],
  ]) {
    const records = workers({ seconds: 1200, ...plant });
    const late = records.filter(({ longestWait }) => longestWait > 30).length;
    atMost(late / records.length, 0.01, `late samples with ${plant.rate}`);
    atMost(mean(records, 'count'), 1.6 * busy, `workers with ${plant.rate}`);
  }
});

test('jobs that become four times as long are noticed in time to keep the promise', () => {
  const records = workers({ seconds: 700, rate: () => 10, jobSeconds: (time) => (time < 600 ? 0.5 : 2), initial: 6 });
  atMost(highest(records, 'longestWait'), 30, 'the longest wait');
});

test('workers that hold several jobs each and never have a backlog are not kept in excess', () => {
  const plant = { rate: () => 10, slots: 10, bootSeconds: 90 };
  const tooMany = workers({ ...plant, seconds: 1200, jobSeconds: () => 2, initial: 10 });
  atMost(tooMany.at(-1).count, 4, 'workers that began too many');
  const faster = workers({ ...plant, seconds: 5400, jobSeconds: (time) => (time < 600 ? 8 : 2) });
  atMost(faster.at(-1).count, 4, 'workers after jobs became shorter');
});

test('rates that come later than the backlog do not make short jobs look long', () => {
  // Jobs of 0.1 s. Four workers take 31 a second from the queue, while the broker still reports 4 a second.
  const planner = plannerWith();
  const results = [
    [0, { backlog: 0 }],
    [1, { backlog: 884 }],
    [4, { backlog: 728, finished: 4.05, inProgress: 0, arrived: 191.6 }],
  ].map(([ready, queue], step) => {
    const fleet = { ready, booting: 0, draining: 0, min: 0, max: 50, bootSeconds: 1, queue };
    return planner.decide(readSample({ payload: queue.backlog, timestamp: Date.UTC(2026, 0, 5) + 5000 * step, fleet }));
  });
  atMost(results.at(-1).count, 8, 'workers');
  assert.equal(results.at(-1).decision.warning, undefined);
});

test('a job in progress keeps its worker, however short idleSeconds is', () => {
  const plant = { seconds: 200, batch: { at: 5, jobs: 1 }, jobSeconds: () => 120, interval: 1, bootSeconds: 1 };
  const records = workers(plant, { idleSeconds: 2 });
  assert.ok(during(records, 5, 125).every(({ count }) => count >= 1));
  assert.equal(records.at(-1).count, 0);
});

test('the estimated wait is near the real one, and a maximum that breaks the promise is named', () => {
  const records = workers({ seconds: 300, batch: { at: 1, jobs: 1000 }, max: 4, initial: 4 });
  const { decision, backlog } = during(records, 90)[0];
  assert.ok(Math.abs(decision.wait / (backlog / 4) - 1) < 0.1, `${decision.wait} for ${backlog}`);
  assert.equal(decision.maxWait, 30);
  assert.match(decision.warning, /^raise the fleet's Max/);
});

test('workers keep the promise when the broker counts no arrival', () => {
  const plant = { seconds: 900, rate: (time) => (time < 300 ? 2 : 12) };
  const [counted, uncounted] = [workers(plant), workers({ ...plant, report: { arrived: 0 } })];
  atMost(highest(uncounted, 'longestWait'), 30, 'the longest wait');
  atMost(mean(uncounted, 'count'), 1.1 * mean(counted, 'count'), 'workers');
});

test('a batch that arrives at once is not taken for a lasting rate', () => {
  const records = workers({ seconds: 500, rate: () => 2, batch: { at: 402, jobs: 200 }, interval: 5, bootSeconds: 30 });
  atMost(highest(during(records, 400), 'count'), 20, 'workers');
});

test('one long job wakes one worker, when its job time is known', () => {
  const plant = { seconds: 1200, jobSeconds: () => 200, batch: { at: 5, jobs: 1 } };
  const first = plannerWith();
  simulate(first, { kind: 'queue', min: 0, initial: 0, ...plant });
  const records = simulate(plannerWith({}, first.save()), { kind: 'queue', min: 0, initial: 0, ...plant });
  assert.equal(highest(records, 'count'), 1);
});

test('with the backlog alone, the wait comes back near the promise after jobs have become ten times as long', () => {
  for (const interval of [2, 10]) {
    for (const seed of [1, 2, 3]) {
      const plant = { seconds: 1800, rate: () => 5, jobSeconds: (time) => (time < 600 ? 0.3 : 3), interval, seed };
      const records = during(workers({ ...plant, fields: BACKLOG_ONLY }), 1200);
      atMost(highest(records, 'longestWait'), 1.5 * 30, `the longest wait at ${interval} s, seed ${seed}`);
      atMost(mean(records, 'count'), 1.5 * 15, `workers at ${interval} s, seed ${seed}`);
    }
  }
});

test('overloaded workers grow within 15 s and two samples, end up keeping the promise, and are not twice too many', () => {
  for (let seed = 1; seed <= 60; seed++) {
    const plant = overloadedWorkers(seed);
    assert.deepEqual(faultsOf(plant, runWorkers(plannerWith(), plant)), [], JSON.stringify(plant));
  }
});

test('with the backlog alone, a job time that was too short or far too long does not stay', () => {
  for (const plant of [144, 392, 100108, 100340, 300940].map((seed) => overloadedWorkers(seed))) {
    assert.deepEqual(faultsOf(plant, runWorkers(plannerWith(), plant)), [], JSON.stringify(plant));
  }
});
