// The planner on services, against single requests that arrive at random.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { simulate } from '#support/job-simulator';
import { plannerWith } from '#support/scaling';
import { atMost, during, highest, mean, workers } from '#support/simulated-runs';

const service = (plant, options) =>
  simulate(plannerWith(options), { kind: 'requests', jobSeconds: () => 0.1, ...plant });

const RATES_ONLY = ['offered', 'served'];
const WITHOUT_FAILED = [...RATES_ONLY, 'latency', 'concurrency'];
const inIncident = (time) => time > 300 && time < 1200;

test('a service that takes one request each 100 ms is answering 45 a second promptly within a minute, on 8 at most', () => {
  for (const interval of [1, 2, 10]) {
    for (const seed of [1, 2, 3]) {
      const start = 3 * seed;
      const records = service({
        seconds: 150,
        rate: (time) => (time > start ? 45 : 0),
        bootSeconds: 2,
        interval,
        seed,
      });
      atMost(highest(records, 'count'), 8, `instances at ${interval} s, seed ${seed}`);
      atMost(mean(during(records, start + 60), 'latency'), 300, `latency at ${interval} s, seed ${seed}`);
    }
  }
});

test('offered and served alone are enough to size it', () => {
  const records = during(service({ seconds: 900, rate: () => 45, fields: RATES_ONLY }), 120);
  assert.ok(mean(records, 'served') > 0.99 * mean(records, 'offered'));
  atMost(highest(records, 'count'), 8, 'instances');
});

test('a stated capacity sizes it from the first sample', () => {
  const [first] = service({ seconds: 10, rate: () => 45, initial: 3 }, { requestsPerInstance: 10 });
  assert.ok(first.count >= 5 && first.count <= 8, `${first.count}`);
});

test('clients that wait for their answers get instances too', () => {
  const records = service({ seconds: 400, clients: () => 20 });
  atMost(highest(during(records, 120), 'latency'), 300, 'latency');
});

test('a fleet above its minimum that such clients crowd from the start grows, and its demand never reads as none', () => {
  const policy = plannerWith();
  const counts = [4];
  for (let step = 0; step < 30; step++) {
    const ready = counts.at(-1);
    const served = 10 * Math.min(ready, 40);
    const requests = { offered: served, served, latency: 40_000 / served, concurrency: 40 };
    const fleet = { ready, booting: 0, min: 1, max: 50, bootSeconds: 5 };
    const { count, decision } = policy.decide({ ...fleet, cpu: 2, requests, timestamp: step * 10_000 });
    assert.ok(decision.demand >= 3, decision.reason);
    counts.push(count);
  }
  assert.ok(Math.min(...counts) >= 3 && counts.at(-1) >= 14, `${counts}`);
});

test('a service of 12 s answers is neither starved nor taken to be congested', () => {
  for (const interval of [2, 10]) {
    const records = during(service({ seconds: 1500, rate: () => 5, slots: 20, jobSeconds: () => 12, interval }), 200);
    atMost(mean(records, 'concurrency') / mean(records, 'served'), 14, 'seconds in flight');
    atMost(mean(records, 'count'), 7, 'instances');
  }
});

test('a fleet that is too large shrinks to what its service needs, and a trickle adds nothing', () => {
  const records = service({ seconds: 900, rate: () => 200, slots: 10, jobSeconds: () => 0.2, initial: 20 });
  atMost(highest(during(records, 400), 'count'), 6, 'instances');
  atMost(records.filter(({ longestWait }) => longestWait > 1).length, 5, 'slow samples');
  assert.equal(highest(service({ seconds: 600, rate: () => 0.2, interval: 2 }), 'count'), 1);
});

test('a healthy fleet at its maximum shrinks too, though no more instances can be tried', () => {
  const records = service({ seconds: 400, rate: () => 100, slots: 50, jobSeconds: () => 0.5, initial: 10, max: 10 });
  atMost(records.at(-1).count, 3, 'instances');
});

test('instances that do not help are given back, and it says why', () => {
  const bug = { fails: (time) => (inIncident(time) ? 0.9 : 0) };
  const database = { jobSeconds: (time, busy) => (inIncident(time) ? 0.1 * busy : 0.1) };
  for (const [incident, fields, cpu] of [
    [bug],
    [bug, WITHOUT_FAILED, 60],
    [bug, RATES_ONLY],
    [{ ...bug, cpu: (time) => (inIncident(time) ? 100 : 60) }, WITHOUT_FAILED],
    [database],
    [database, RATES_ONLY],
  ]) {
    const records = service({ seconds: 1500, rate: () => 28, initial: 4, fields, cpu, ...incident });
    atMost(highest(records, 'count'), 10, 'the most instances');
    const held = during(records, 400, 900);
    atMost(highest(held, 'count'), 5, 'instances once it has tried');
    for (const { decision } of held) assert.match(decision.warning, /^check the service.*do not help/);
    assert.ok(during(records, 1300).every(({ decision }) => !decision.warning));
  }
});

test('a service that fails although its capacity is known or stated is not taken for healthy', () => {
  for (const options of [{}, { requestsPerInstance: 10 }]) {
    const plant = { seconds: 600, rate: () => 28, fails: (time) => Number(time > 300), fields: RATES_ONLY };
    const records = service(plant, options);
    assert.match(records.at(-1).decision.warning, /^check the service/);
    atMost(records.at(-1).count, 5, 'instances');
  }
});

test('it keeps as many as a shared database can feed, and a quarter more at most', () => {
  const plant = { rate: (time) => (time < 300 ? 28 : 150), jobSeconds: (_, busy) => 0.1 * Math.max(1, busy / 6) };
  const { count } = service({ seconds: 800, initial: 4, ...plant }).at(-1);
  assert.ok(count === 6 || count === 7, `${count}`);
});

test('a steady share of errors neither adds instances nor stops a real rise from adding them', () => {
  const records = service({ seconds: 1500, rate: (time) => (time < 900 ? 28 : 80), initial: 4, fails: () => 0.05 });
  atMost(mean(during(records, 200, 900), 'count'), 5, 'instances');
  assert.ok(mean(during(records, 1000), 'served') > 74);
});

test('a service that has become slower gets more instances', () => {
  const jobSeconds = (time) => (time < 300 ? 0.1 : 0.5);
  const records = during(service({ seconds: 1500, rate: () => 100, slots: 10, initial: 2, jobSeconds }), 420);
  atMost(mean(records, 'latency'), 700, 'latency');
  atMost(mean(records, 'count'), 9, 'instances');
});

test('prompt errors are not demand, however many there are', () => {
  const failing = (time) => Number(time > 60);
  for (const options of [{}, { requestsPerInstance: 10 }]) {
    for (const [load, fails] of [
      [{ rate: () => 0.5 }, failing],
      [{ rate: () => 3 }, (time) => failing(time) / 2],
      [{ rate: (time) => (failing(time) ? 300 : 2) }, (time) => 0.99 * failing(time)],
      [{ clients: failing, thinkSeconds: 0.01 }, failing],
    ]) {
      const jobSeconds = (time) => (failing(time) ? 0.001 : 0.1);
      assert.equal(highest(service({ seconds: 180, interval: 2, fails, jobSeconds, ...load }, options), 'count'), 1);
    }
  }
});

test('a service that refuses its excess with errors gets instances', () => {
  // The instances that lose 2 % of the requests, by Erlang's formula.
  for (const [slots, rate, needed] of [
    [1, 43, 10],
    [10, 430, 6],
  ]) {
    const records = during(service({ seconds: 400, rate: () => rate, slots, excess: 'shed' }), 200);
    atMost(mean(records, 'failed') / rate, 0.05, 'the share refused');
    atMost(mean(records, 'count'), 1.5 * needed, 'instances');
  }
});

test('a reason gives its cause first, in words, and then what follows', () => {
  const reasons = [
    ...service({ seconds: 400, min: 0, rate: (time) => (time < 200 ? 43 : 0) }, { idleSeconds: 30 }),
    ...workers({ seconds: 400, rate: (time) => (time < 200 ? 5 : 0) }, { idleSeconds: 30 }),
  ].map(({ decision }) => decision.reason);
  for (const reason of reasons) {
    assert.match(reason, /^[A-Z][a-z]+ .*, so /);
    assert.doesNotMatch(reason, /\.\d\d/);
  }
  assert.ok(reasons.includes('No requests for 30 s, so the fleet goes to sleep'));
});
