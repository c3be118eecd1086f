import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { astar } from '#src/control/astar';
import { hpa } from '#src/control/hpa';
import { readInput } from '#src/control/input';
import { onOff, onOffDeadzone, onOffHysteresis } from '#src/control/onoff';
import { pid, pidDeadzone, pidErrorSquare, pidIncremental } from '#src/control/pid';
import { answerOf, controllerOf } from '#support/control';

const gains = { kp: 0.01, ki: 0.02, kd: 0.005 };
const loop = (law, options) => controllerOf(law, { setpoint: 100, min: 1, max: 10, rounding: 'none', ...options });
const play = (controller, rates) => rates.map((payload) => Number(answerOf(controller, { payload }).output.toFixed(6)));
const laws = () => [
  onOff,
  onOffDeadzone(),
  onOffHysteresis(),
  pid(true),
  pid(false),
  pidDeadzone(true),
  pidErrorSquare(true),
  pidIncremental(),
  astar(0),
  hpa,
];

test("each law gives its equation's numbers", () => {
  assert.deepEqual(play(loop(onOff), [99, 100, 101]), [10, 1, 1]);
  assert.deepEqual(play(loop(onOffDeadzone(10)), [50, 95, 150]), [10, 1, 1]);
  assert.deepEqual(play(loop(onOffHysteresis(10)), [50, 105, 150, 95]), [10, 10, 1, 1]);
  assert.deepEqual(play(loop(pid(false), { ...gains, initial: 0 }), [0, 50, 100]), [3.5, 3.25, 2.75]);
  assert.deepEqual(play(loop(pidIncremental(), { ...gains, initial: 0 }), [0, 50, 100]), [3.5, 3.25, 2.75]);
  assert.deepEqual(play(loop(pidDeadzone(false, 10), { ...gains, initial: 0 }), [0, 95, 50]), [3.5, 3.5, 3.25]);
  assert.deepEqual(play(loop(pidErrorSquare(false), { ...gains, initial: 0 }), [90]), [3.5]);
  assert.deepEqual(play(loop(astar(0)), [50, 40, 150, 120]), [2, 4, 2, 1]);
  assert.deepEqual(play(loop(hpa, { rounding: 'nearest' }), [40, 60, 250, 0]), [3, 5, 2, 4]);
});

test('a consumer always gets a whole prefetch from 1 to max, which never rises when starved or stuck', () => {
  const sample = fc.record({
    payload: fc.oneof(fc.constant(0), fc.double({ min: 0, max: 1e12, noNaN: true })),
    starved: fc.boolean(),
  });
  const gain = fc.oneof(fc.constant(0), fc.double({ min: -1e3, max: 1e3, noNaN: true }));
  const holds = (which, kp, ki, kd, samples) => {
    const controller = loop(laws()[which], { kp, ki, kd, min: 0, rounding: 'down' });
    let prefetch = 3;
    for (const { payload, starved } of samples) {
      const { output } = answerOf(controller, { payload, consumer: { prefetch, starved } });
      assert.ok(Number.isInteger(output) && output >= 1 && output <= 10, `${output}`);
      if (starved || payload === 0) assert.ok(output <= prefetch);
      prefetch = output;
    }
  };
  fc.assert(fc.property(fc.nat(9), gain, gain, gain, fc.array(sample, { maxLength: 30 }), holds), {
    seed: 1,
    numRuns: 1000,
  });
});

test('a PID retunes without a jump, does not wind up, and resumes from the applied prefetch', () => {
  const retuned = loop(pid(true), { kp: 0.01, ki: 0, kd: 0 });
  const [, before] = play(retuned, [50, 50]);
  answerOf(retuned, { gains: { kp: 0.1 } });
  assert.deepEqual(play(retuned, [50]), [before]);

  const saturated = loop(pid(true), gains);
  play(saturated, Array(100).fill(0));
  assert.ok(play(saturated, [110])[0] < 10);

  assert.equal(answerOf(loop(pid(true), gains), { payload: 100, consumer: { prefetch: 7 } }).output, 7);
  assert.deepEqual(play(loop(pid(true), { kp: 0, ki: 0, kd: 0 }), [0, 500]), [1, 1]);
  assert.throws(() => readInput({ payload: null }), /must be a number, but is null/);
});
