// The fail-safe with a sensor that reports only a change, in simulated time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { onOffHysteresis } from '#src/control/onoff';
import { pid, pidIncremental } from '#src/control/pid';
import { perSecond } from '#src/control/pid-terms';
import { actionsOf, answerOf, controllerOf, savedOf } from '#support/control';

const PID = pid(true, perSecond());
const HEATER = { timeBase: 'seconds', min: 0, max: 100, rounding: 'none' };

const quietWorld = fc.record({
  plant: fc.constantFrom({ lag: 300, gain: 1 }, { lag: 3000, gain: 0.3 }, { lag: 15_000, gain: 0.25 }),
  law: fc.constantFrom(PID, pidIncremental(perSecond()), onOffHysteresis(0.5)),
  step: fc.constantFrom(0.1, 0.5, 1),
  /** Above 1 the plant is too weak for its setpoint. */
  load: fc.constantFrom(0.3, 0.6, 1.5),
  hasIntegral: fc.boolean(),
  weather: fc.constantFrom(0, 3),
  deployAt: fc.nat(24),
});

test('a sensor that reports only a change is never given up while it lives, and always when it is dead', () => {
  const [hour, day] = [3600, 86_400];
  const holds = ({ plant: { lag, gain }, law, step, load, hasIntegral, weather, deployAt }) => {
    const [kp, tick] = [7 / gain, lag / 150];
    const options = { ...HEATER, setpoint: 20 + 100 * gain * load, kp, ki: hasIntegral ? kp / lag : 0, stallTime: 1e9 };
    let controller = controllerOf(law, options);
    let [value, output, reading, heardAt, reports] = [20, 0, undefined, 0, 0];
    for (let second = 0; second < 2 * day + hour; second += tick) {
      if (second === deployAt * hour) controller = controllerOf(law, options, second, savedOf(controller, true));
      value += (tick * (20 + weather * Math.sin((2 * Math.PI * second) / day) + gain * output - value)) / lag;
      const payload = step * Math.round(value / step);
      const isSent = second < day && payload !== reading;
      if (isSent) [reading, heardAt] = [payload, second];
      for (const action of isSent ? actionsOf(controller, { payload }, second) : controller.check(1000 * second)) {
        assert.ok(isSent || action.output <= output, 'silence never raises the output');
        assert.ok(!action.fault || second >= day, `a healthy sensor was given up at ${second} s`);
        output = action.output;
        if (action.fault) reports++;
      }
      // A plant that takes hours for each step has longer.
      if (second - Math.max(heardAt, deployAt * hour) > Math.max(4 * hour, 3 * lag)) assert.equal(output, 0);
    }
    assert.equal(reports, 1);
  };
  fc.assert(fc.property(quietWorld, holds), { seed: 1, numRuns: 15, endOnFailure: true });
});

test('even steps at irregular times are those of a sensor that reports only a change', () => {
  const after = (times, values) => {
    const controller = controllerOf(PID, { ...HEATER, setpoint: 21, kp: 100 });
    for (const [at, payload] of values.entries()) answerOf(controller, { payload }, times[at]);
    return [controller, controller.dueAt('') / 1000 - times.at(-1)];
  };
  const steps = [19, 19.5, 20, 20.5];
  assert.equal(after([0, 1, 2, 4], steps)[1], 30, 'one lost message');
  assert.equal(after([0, 1, 3, 7], [19, 19.1, 20, 20.5])[1], 40, 'uneven changes');
  assert.equal(after([0, 1, 3, 7, 8], [...steps, 20.5])[1], 39.6, 'a repeat');

  const [controller, hold] = after([0, 1, 3, 7], steps);
  assert.equal(hold, 1800);
  const probe = Array.from({ length: 11 }, () => controller.check(controller.dueAt(''))[0]);
  assert.deepEqual(
    probe.map(({ output }) => output),
    [45, 40, 35, 30, 25, 20, 15, 10, 5, 0, 0],
  );
  assert.equal(
    probe.findIndex(({ fault }) => fault),
    10,
  );
});
