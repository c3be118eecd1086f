import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { designForPrefetch, polesOf } from '#src/control/tuning/prefetch-design';
import { alternation, staircase } from '#src/control/tuning/prefetch-experiment';
import { gainsByRule } from '#src/control/tuning/rules';
import { THESIS_RATES } from '#src/lab/simulated-consumer';
import { THESIS_GAINS } from '#support/thesis-controllers';

/** The mean rates of the thesis's staircase, at prefetch 1 to 12. */
const STAIRS = [
  5459.14, 8657.85, 10821.69, 12417.13, 13191.15, 13803.63, 12838.82, 14167.92, 16711.89, 17171.3, 17403.07, 16756.01,
];
const stepsOf = (rates) => rates.map((rate, index) => ({ prefetch: index + 1, rates: [rate] }));

function assertGains(ours, theirs) {
  for (const name of ['kp', 'ki', 'kd'])
    assert.ok(Math.abs(ours[name] / theirs[name] - 1) < 1e-4, `${name} ${ours[name]}`);
}

function run(experiment, plant) {
  let next = experiment.next();
  for (let count = 0; !next.done; count++) next = experiment.next(plant(next.value, count));
  return next.value;
}

test("the thesis's gains follow from its K and its staircase", () => {
  for (const rule of ['amigo', 'cohen-coon', 'ziegler-nichols'])
    assertGains(gainsByRule(rule, 'pid', 4827.73), THESIS_GAINS[rule]);
  assertGains(designForPrefetch(stepsOf(STAIRS), 'root-locus', 'pid').gains, THESIS_GAINS['root-locus']);
});

test('against the measured gain, its Root Locus and Ziegler-Nichols gains are unstable', () => {
  const largest = (method) => Math.max(...polesOf(THESIS_GAINS[method], 4344.96).map((pole) => pole.abs())).toFixed(1);
  assert.deepEqual(['root-locus', 'ziegler-nichols', 'amigo'].map(largest), ['3.6', '2.2', '0.6']);
});

test('gains are called stable exactly when the loop settles', () => {
  const forms = [
    ['amigo', 'pi'],
    ['amigo', 'pid'],
    ['cohen-coon', 'p'],
    ['cohen-coon', 'pi'],
    ['ziegler-nichols', 'pid'],
    ['root-locus', 'pi'],
    ['root-locus', 'pid'],
  ];
  const agrees = ([method, form], K) => {
    const { gains, stable } = designForPrefetch(stepsOf([K, 2 * K, 3 * K, 4 * K]), method, form);
    let [rate, sum, before] = [0, 0, 0];
    for (let step = 0; step < 300; step++) {
      const error = 1 - rate;
      [rate, before] = [K * (gains.kp * error + gains.ki * (sum += error) + gains.kd * (error - before)), error];
    }
    return stable === Math.abs(rate) < 2;
  };
  fc.assert(fc.property(fc.constantFrom(...forms), fc.integer({ min: 1, max: 1e5 }), agrees), { seed: 1 });
});

test('the staircase stops where a step gains under 10 %, and a plant that does not respond is refused', () => {
  assert.equal(run(staircase(3), (prefetch) => THESIS_RATES[prefetch - 1]).length, 6);
  assert.throws(() => run(alternation(10), (_, count) => 500 + (count % 3)), /does not respond/);
  assert.throws(
    () => run(alternation(4), (prefetch, count) => 100 * prefetch + 900 * (count % 4 < 2)),
    /within the noise/,
  );
});
