import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { profileLoad } from '#src/lab/load/profiles';
import { Random } from '#src/lab/random';
import { KubernetesHpa } from '#src/scaling/kubernetes';
import { plannerWith, replay, stepsOf } from '#support/scaling';

const DAY = 8640;
const planner = (options, knowledge) => plannerWith({ saturation: 100, ...options }, knowledge);
const steps = (length, level) => Float64Array.from({ length }, (_, step) => level(step));

/** A planner that has settled on a steady demand of 6 instances, and the means to give it more samples. */
function settled() {
  const policy = planner({ saturation: 80 });
  const random = new Random(1);
  const fleet = { ready: 10, booting: 0, draining: 0, min: 1, max: 100, bootSeconds: 150 };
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

test('late, repeated and missing readings, and lone spikes, leave the count alone', () => {
  const { fleet, feed, now } = settled();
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

test("a new instance's start-up, or a reading from before it came, does not add more", () => {
  for (const demands of [
    (old) => [1, 1, 1].map((hot) => (6 * old) / (old + 3) + 3 * hot),
    (old) => Array(5).fill((6 * (old + 3)) / old),
  ]) {
    const { fleet, feed } = settled();
    const old = fleet.ready;
    fleet.ready += 3;
    for (const demand of demands(old)) assert.ok(feed(demand).count <= old + 3);
  }
});

test('a lasting jump is met by several instances at once, and those booting are counted', () => {
  const { fleet, feed } = settled();
  const overload = () => feed(20, { requests: { offered: 2000, served: 100 * fleet.ready } });
  for (let step = 0; step < 12; step++) fleet.booting = overload().count - fleet.ready;
  const count = fleet.ready + fleet.booting;
  assert.ok(count >= 25 && count <= 34, `${count}`);
  assert.match(overload().decision.reason, /^demand is 25 instances, and likely [\d.]+ to [\d.]+ in 3 min: /);
});

test('any samples give a count within the limits, and a bounded state that survives JSON', () => {
  const sample = fc.record({
    cpu: fc.oneof(fc.integer({ min: 0, max: 100 }), fc.double({ min: 0, max: 1e12, noNaN: true })),
    ready: fc.nat(30),
    booting: fc.nat(5),
    bootSeconds: fc.constantFrom(0, 30, 150, 1e6),
    gap: fc.constantFrom(-1e6, 0, 1, 10_000, 10_000, 10_000, 1e9),
    requests: fc.option(fc.record({ offered: fc.nat(1000), served: fc.nat(1000) }), { nil: undefined }),
  });
  const holds = (samples) => {
    const policy = planner();
    let timestamp = 1e12;
    for (const one of samples) {
      const { count, decision } = policy.decide({ ...one, min: 2, max: 25, timestamp: (timestamp += one.gap) });
      assert.ok(Number.isInteger(count) && count >= 2 && count <= 25);
      assert.doesNotMatch(decision.reason, /NaN|Infinity/);
    }
    const saved = JSON.stringify(policy.knowledge);
    assert.ok(saved.length < 100_000);
    const next = { cpu: 50, ready: 5, booting: 0, min: 2, max: 25, bootSeconds: 150, timestamp: 2e12 };
    assert.deepEqual(planner({}, JSON.parse(saved)).decide(next), policy.decide(next));
  };
  fc.assert(fc.property(fc.array(sample, { maxLength: 80, size: 'max' }), holds), { seed: 1, numRuns: 300 });
});
