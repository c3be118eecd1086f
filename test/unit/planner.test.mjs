import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { profileLoad } from '#src/lab/load/profiles';
import { Random } from '#src/lab/random';
import { KubernetesHpa } from '#src/scaling/kubernetes';
import { restoreState, STATE_VERSION } from '#src/planner/state';
import { plannerWith, replay, stepsOf } from '#support/scaling';

const DAY = 8640;
const planner = (options, state) => plannerWith({ saturation: 100, ...options }, state);
const steps = (length, level) => Float64Array.from({ length }, (_, step) => level(step));

/** A planner that has settled on a steady demand of 6 instances, and the means to give it more samples. */
function settled(bootSeconds = 150) {
  const policy = planner({ saturation: 80 });
  const random = new Random(1);
  const fleet = { ready: 10, booting: 0, draining: 0, min: 1, max: 100, bootSeconds };
  let timestamp = 0;
  const feed = (demand = 6 + 0.05 * random.normal(), changes) =>
    policy.decide({
      ...fleet,
      cpu: Math.min(100, (100 * demand) / fleet.ready),
      timestamp: (timestamp += 10_000),
      ...changes,
    });
  for (let step = 0; step < 400; step++) fleet.ready = feed().count;
  return { fleet, feed, now: () => timestamp };
}

test("on the paper's ascending profile it saturates for 10 s at most, at an energy of 660 at most", () => {
  const ramp = Float64Array.of(...stepsOf(profileLoad('ascending', 140, 420)), 140);
  for (let seed = 1; seed <= 30; seed++) {
    const plant = {
      capacity: 96.15,
      size: 1 / 96.15,
      initial: 1,
      max: 10,
      bootSeconds: 140,
      seed,
      noise: seed > 1 ? 0.02 : 0,
    };
    const { saturation, energy } = replay(planner({ saturation: 80 }), ramp, plant);
    assert.ok(saturation <= 10 && energy <= 660, `seed ${seed}: ${saturation} s at ${energy}`);
  }
});

test('it costs less than the HPA on a wave, with or without request counts and with late readings', () => {
  const wave = steps(DAY, (step) => 0.6 + 0.4 * Math.sin(step / 200));
  for (const plant of [{}, { requests: false }, { metricDelay: 60 }, { metricDelay: 60, requests: false }]) {
    const hpa = replay(new KubernetesHpa({ target: 80, period: 15, stabilization: 300 }), wave, plant);
    const ours = replay(planner(), wave, plant);
    assert.ok(ours.cost < hpa.cost / 2, `${JSON.stringify(plant)}: ${ours.cost} against ${hpa.cost}`);
  }
});

test('a load that comes after a time of none does not leave the forecast wild', () => {
  for (let seed = 1; seed <= 20; seed++) {
    const random = new Random(seed);
    const policy = planner({ perInstance: 1 });
    let cpu = 0;
    for (let step = 0; step < 300; step++) {
      if (random.uniform() < 0.15) cpu = cpu ? 0 : 10 + 20 * random.uniform();
      const sample = { cpu, ready: 10, booting: 0, min: 1, max: 100, bootSeconds: 20, timestamp: step * 10_000 };
      const { outlook } = policy.decide(sample).decision;
      assert.ok(outlook.value < 90, `seed ${seed}, step ${step}: ${outlook.value}`);
    }
  }
});

test('a steady load causes no flapping, at any size', () => {
  for (const size of [1, 2.9, 7.5, 20, 59])
    assert.ok(
      replay(
        planner(),
        steps(DAY, () => 1),
        { size },
      ).actions <= 12,
      `size ${size}`,
    );
});

test('it meets a daily and a weekly rush that it has seen before', () => {
  const lostIn = (trace, from) => {
    let lost = 0;
    replay(planner(), trace, {
      watch: (_, { demand, ready }, step) => step >= from && (lost += Math.max(0, demand - ready)),
    });
    return lost;
  };
  for (const [period, seen] of [
    [DAY, 3],
    [7 * DAY, 3],
  ]) {
    const rush = (step) => (step % period >= 3240 && step % period < 3420 ? 1 : 0.3);
    const [first, later] = [lostIn(steps(period, rush), 0), lostIn(steps((seen + 1) * period, rush), seen * period)];
    assert.ok(later < first / 3, `${later} lost, against ${first} the first time`);
  }
});

/** The steps, up to 10:20 of a day, at which a fleet had less than was asked of it. */
function shortSteps(policy, trace, plant, day) {
  const short = [];
  const watch = (_, { demand, ready }, step) => step >= day * DAY && demand > ready && short.push(step % DAY);
  replay(policy, trace.slice(0, day * DAY + 3720), { size: 1, initial: 3, ...plant, watch });
  return short;
}
const office =
  (low, high, from = 3600) =>
  (step) =>
    step % DAY >= from && step % DAY < 4320 ? high : low;

test('a sharp daily step is foreseen on the third day', () => {
  for (const plant of [{}, { requests: false }, { bootSeconds: 600 }, { workload: 'io', capacity: 50, slots: 10 }]) {
    const trace = steps(3 * DAY, office(2, 9, plant.bootSeconds ? 3607 : 3600));
    assert.deepEqual(shortSteps(planner({ saturation: 80 }), trace, plant, 2), [], JSON.stringify(plant));
  }
});

test('bursts that come on some half hours are awaited, and those at no set time are not', () => {
  const run = (starts) => {
    const trace = steps(10 * 360, (step) => (starts.some((start) => step >= start && step < start + 40) ? 1 : 0.25));
    const seen = { short: 0, awaited: 0 };
    const watch = ({ decision }, { demand, ready }, step) => {
      if (step >= starts[2]) seen.short += Number(demand > 1.05 * ready);
      seen.awaited += Number(/this time of the hour/.test(decision.reason));
    };
    replay(planner(), trace, { watch });
    return seen;
  };
  assert.equal(run([2, 5, 7, 12, 16].map((halfHour) => 180 * halfHour)).short, 0);
  assert.equal(run([360, 930, 1320, 2250, 3000]).awaited, 0);
});

test('a fleet at zero sleeps through the night, and is up before a regular morning start', () => {
  for (const [high, plant] of [
    [0.05, {}],
    [4, {}],
    [4, { workload: 'io', capacity: 50, slots: 10 }],
    [4, { workload: 'queue', capacity: 1 }],
  ]) {
    const ready = [];
    const watch = (_, now) => ready.push(now.ready);
    replay(planner(), steps(2 * DAY + 4401, office(0, high)), { size: 1, min: 0, bootSeconds: 120, ...plant, watch });
    const at = (step) => ready[2 * DAY + step];
    const what = `${JSON.stringify(plant)} to ${high}`;
    assert.deepEqual([at(3500), at(4400)], [0, 0], what);
    assert.ok(at(3599) >= high, `${what}: ${at(3599)}`);
  }
});

test('past demand, by the minute or the hour, is as good as having seen it', () => {
  const start = Date.UTC(2026, 0, 2);
  for (const seconds of [60, 3600]) {
    const history = Array.from({ length: (3 * 86_400) / seconds }, (_, index) => ({
      timestamp: start + index * seconds * 1000,
      value: office(2, 9)((index * seconds) / 10),
    }));
    const policy = planner({ saturation: 80 });
    assert.equal([...policy.learn(history)].length, history.length);
    assert.deepEqual(shortSteps(policy, steps(DAY, office(2, 9)), {}, 0), []);
  }
});

test('a constant load of 2.5 machines, which fills the first two, goes to 4 and stays', () => {
  for (const bootSeconds of [1, 3, 4, 7, 20]) {
    const policy = planner({ saturation: 80 });
    let boots = [0];
    for (let second = 0; second < 300; second++) {
      const ready = boots.filter((at) => at <= second).length;
      const fleet = { ready, booting: boots.length - ready, min: 1, max: 10, bootSeconds };
      const { count, decision } = policy.decide({
        ...fleet,
        cpu: Math.min(100, 250 / ready),
        timestamp: second * 1000,
      });
      if (ready >= 3) assert.ok(count >= 3 && decision.demand > 2, `${bootSeconds} s: ${decision.reason}`);
      if (second > 200) assert.equal(count, 4);
      boots = Array.from({ length: count }, (_, index) => boots[index] ?? second + bootSeconds);
    }
  }
});

test("a load of the user's own is divided by perInstance, and outlives a change of it", () => {
  const feed = (policy, cpu, from, ready) => {
    for (let step = from; step < from + 50; step++) {
      ready = policy.decide({
        cpu,
        ready,
        booting: 0,
        min: 0,
        max: 99,
        bootSeconds: 5,
        timestamp: step * 10_000,
      }).count;
    }
    return ready;
  };
  const first = planner({ perInstance: 100 });
  assert.equal(feed(first, 450, 0, 0), 5);
  const second = planner({ perInstance: 200 }, first.save());
  assert.equal(feed(second, 450, 50, 5), 3);
  assert.equal(feed(second, 0, 100, 3), 0);
});

test('work wakes an empty fleet at once, with one instance, whenever its sample comes', () => {
  for (const after of [0, 5, 4000]) {
    const policy = planner();
    const fleet = { cpu: 0, ready: 0, booting: 0, min: 0, max: 20, bootSeconds: 5 };
    const quiet = { offered: 0, served: 0, concurrency: 0, waiting: 0 };
    for (let step = 0; step < 9; step++) {
      assert.equal(policy.decide({ ...fleet, requests: quiet, timestamp: step * 10_000 }).count, 0);
    }
    const requests = { ...quiet, offered: 1000 / (after || 1), waiting: 1 };
    assert.equal(policy.decide({ ...fleet, requests, timestamp: 80_000 + after }).count, 1);
  }
});

test('it goes on deciding when the clock is put back', () => {
  const { fleet, feed, now } = settled();
  const reasons = [1, 2, 3].map(() => feed(6, { timestamp: now() - 3_600_000 }).decision.reason);
  assert.match(reasons[2], /^The load fills/);
  assert.ok(feed(7.9, { timestamp: now() - 3_600_000 }).count >= fleet.ready);
});

test("0.1.0's state keeps its forecast, and damaged state is refused by name", () => {
  const { state } = JSON.parse(readFileSync('test/fixtures/0.1.0/user/context/tab/planner.json', 'utf8'));
  const restored = restoreState(state);
  for (const part of ['cycles', 'regression', 'levels']) {
    assert.deepEqual(restored.forecast[part], state.knowledge.forecaster[part]);
  }
  assert.deepEqual(restored.forecast.errors.histogram, state.knowledge.forecaster.errors.histogram);
  const sample = { cpu: 50, ready: 4, booting: 0, min: 1, max: 10, bootSeconds: 150 };
  const { decision } = planner({}, structuredClone(restored)).decide({
    ...sample,
    timestamp: state.knowledge.time * 1000 + 10_000,
  });
  assert.ok(decision.outlook.value > 0);

  restored.forecast.errors.histogram.pop();
  assert.throws(() => restoreState({ version: STATE_VERSION, state: restored }), /forecast\.errors\.histogram/);
  assert.throws(() => restoreState({ version: 99, state: restored }), /version/);
});

test("0.2.0's state keeps its forecast, its service's capacity and its job time", () => {
  const fleet = {
    cpu: 2,
    ready: 5,
    booting: 0,
    draining: 0,
    min: 1,
    max: 50,
    bootSeconds: 10,
    timestamp: 1.8e12 + 910_000,
  };
  for (const [name, readings, demand] of [
    ['service', { requests: { offered: 45, served: 45, latency: 100, concurrency: 4.5 } }, 4.5],
    ['workers', { queue: { backlog: 0, inProgress: 4, arrived: 2, finished: 2 } }, 4],
  ]) {
    const saved = JSON.parse(readFileSync(`test/fixtures/0.2.0/planner/${name}.json`, 'utf8'));
    const state = restoreState(saved);
    for (const part of ['cycles', 'pastDays', 'regression', 'hourlyBursts']) {
      assert.deepEqual(state.forecast[part], saved.knowledge.forecast[part]);
    }
    assert.deepEqual(state.forecast.errors.histogram, saved.knowledge.forecast.errors.histogram);
    const { decision } = planner({}, state).decide({ ...fleet, ...readings });
    assert.ok(Math.abs(decision.demand / demand - 1) < 0.2, decision.reason);
  }
});

test('late, repeated and missing readings, and lone spikes, leave the count alone', () => {
  const { fleet, feed, now } = settled(10);
  const odd = [
    () => feed(0, { timestamp: now() - 60_000 }),
    () => feed(20, { timestamp: now() - 20_000 }),
    () => feed(0),
    () => feed(20),
    () => feed(0, { ready: 0, booting: fleet.ready }),
    () => feed(6, { timestamp: now() + 3_600_000 }),
  ];
  for (const reading of odd)
    for (const { count } of [reading(), feed(), feed()]) assert.equal(count, fleet.ready, String(reading));
});

test("a new instance's start-up, or a reading from before it came, is not more demand", () => {
  for (const cpuOf of [(old) => (100 * ((6 * old) / (old + 3) + 3)) / (old + 3), (old) => 600 / old]) {
    const { fleet, feed } = settled(10);
    const cpu = cpuOf(fleet.ready);
    const before = feed(6, { cpu: 600 / fleet.ready }).decision.demand;
    fleet.ready += 3;
    for (let step = 0; step < 3; step++) {
      const { demand } = feed(6, { cpu }).decision;
      assert.ok(demand < 1.05 * before, `${demand} after ${before}`);
    }
  }
});

test('readings that come two minutes late do not make the fleet swing', () => {
  const wave = steps(DAY / 4, (step) => 0.6 + 0.3 * Math.sign(Math.sin(step / 60)));
  const costAt = (metricDelay) => replay(planner(), wave, { requests: false, bootSeconds: 20, metricDelay }).cost;
  const [prompt, late] = [costAt(0), costAt(120)];
  assert.ok(late < 4 * prompt, `${late} against ${prompt}`);
});

test('a lasting jump is met by several instances at once, and those booting are counted', () => {
  const { fleet, feed } = settled();
  const overload = () => feed(20, { requests: { offered: 2000, served: 100 * fleet.ready } });
  for (let step = 0; step < 12; step++) fleet.booting = overload().count - fleet.ready;
  const count = fleet.ready + fleet.booting;
  assert.ok(count >= 25 && count <= 34, `${count}`);
  assert.match(overload().decision.reason, /^The load fills 25 instances.*, so /);
});

test('any samples give a count within the limits, and a bounded state that survives JSON', () => {
  const figure = fc.constantFrom(0, 0, 1e-9, 0.5, 3, 40, 1000, 1e12);
  const figures = (requiredKeys, others) => {
    const fields = Object.fromEntries([...requiredKeys, ...others].map((name) => [name, figure]));
    return fc.option(fc.record(fields, { requiredKeys }), { nil: undefined });
  };
  const sample = fc.record({
    cpu: fc.oneof(fc.integer({ min: 0, max: 100 }), fc.double({ min: 0, max: 1e12, noNaN: true })),
    ready: fc.nat(30),
    booting: fc.nat(5),
    draining: fc.constantFrom(0, 0, 2),
    bootSeconds: fc.constantFrom(0, 30, 150, 1e6),
    gap: fc.constantFrom(-1e6, 0, 1, 10_000, 10_000, 10_000, 1e9),
    requests: figures(['offered', 'served'], ['failed', 'latency', 'concurrency', 'waiting']),
    queue: fc.oneof(fc.constant(undefined), figures(['backlog'], ['inProgress', 'arrived', 'finished'])),
  });
  const holds = (samples) => {
    const policy = planner();
    let timestamp = 1e12;
    for (const one of samples) {
      const { count, decision } = policy.decide({ ...one, min: 2, max: 25, timestamp: (timestamp += one.gap) });
      assert.ok(Number.isInteger(count) && count >= 2 && count <= 25);
      assert.doesNotMatch(decision.reason, /NaN|Infinity/);
    }
    const saved = JSON.stringify(policy.save());
    assert.ok(saved.length < 200_000);
    const reopened = planner({}, restoreState({ version: STATE_VERSION, state: JSON.parse(saved) }));
    assert.deepEqual(JSON.parse(JSON.stringify(reopened.save())), JSON.parse(saved));
  };
  fc.assert(fc.property(fc.array(sample, { maxLength: 80, size: 'max' }), holds), { seed: 1, numRuns: 300 });
});
