// The PIDs in seconds, manual mode, and the tuner, on a simulated heater.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { hpa } from '#src/control/hpa';
import { readInput } from '#src/control/input';
import { pid, pidDeadzone, pidErrorSquare, pidIncremental } from '#src/control/pid';
import { perSample, perSecond } from '#src/control/pid-terms';
import { designForPrefetch } from '#src/control/tuning/prefetch-design';
import { designForProcess } from '#src/control/tuning/process-design';
import { canWork } from '#src/control/tuning/rules';
import { Tuner } from '#src/control/tuning/tuner';
import { Random } from '#src/lab/random';
import { answerOf, controllerOf } from '#support/control';

const lawsOf = (terms) => [
  pid(true, terms),
  pidDeadzone(true, 0.1, terms),
  pidErrorSquare(true, terms),
  pidIncremental(terms),
];
const heaterLoop = (options, law = pid(true, perSecond())) =>
  controllerOf(law, { timeBase: 'seconds', setpoint: 60, min: 0, max: 100, rounding: 'none', kp: 0, ...options });
const give = (loop, msg, seconds = 0) => answerOf(loop, msg, seconds).output;
const near = (actual, expected, within = 1e-6) =>
  assert.ok(Math.abs(actual - expected) <= within, `${actual}, not ${expected}`);

test('the same error for ten minutes gives the same output, however the samples are spaced', () => {
  const same = (gaps, which) => {
    const loop = heaterLoop({ kp: 2, ki: 0.01, kd: 30 }, lawsOf(perSecond())[which]);
    const total = gaps.reduce((sum, gap) => sum + gap);
    let [seconds, output] = [0, give(loop, { payload: 59 })];
    for (const gap of gaps) output = give(loop, { payload: 59 }, (seconds += (600 * gap) / total));
    near(output, 2 + 6);
  };
  fc.assert(fc.property(fc.array(fc.integer({ min: 1, max: 10 }), { minLength: 1, maxLength: 200 }), fc.nat(3), same), {
    seed: 1,
  });
});

test('a silent sensor or a clock that goes back does not move the integral', () => {
  const loop = heaterLoop({ ki: 0.1 });
  for (const seconds of [0, 1, 2]) give(loop, { payload: 59 }, seconds);
  near(give(loop, { payload: 59 }, 3600), 0.3);
  near(give(loop, { payload: 59 }, 10), 0.3);
});

test('a second outage counts as little as the first, and a sensor that slows down is followed', () => {
  const flapping = heaterLoop({ ki: 0.1 });
  for (const seconds of [0, 1, 2, 3600, 3601]) give(flapping, { payload: 59 }, seconds);
  assert.ok(give(flapping, { payload: 59 }, 7200) < 3);

  const slowing = heaterLoop({ ki: 0.01 });
  for (const seconds of [0, 1, 2, 62]) give(slowing, { payload: 59 }, seconds);
  near(give(slowing, { payload: 59 }, 122), 0.01 * (3 + 60));
});

test('a gap within the integral time counts in full, however short those before it were', () => {
  const loop = heaterLoop({ kp: 2, ki: 0.01 });
  for (const seconds of [0, 0.5]) give(loop, { payload: 59 }, seconds);
  near(give(loop, { payload: 59 }, 100), 2 + 1);
});

test('what the plant did during an outage does not kick the derivative', () => {
  const loop = heaterLoop({ kp: 1, kd: 40 });
  for (const seconds of [0, 1, 2]) give(loop, { payload: 60 }, seconds);
  near(give(loop, { payload: 50 }, 3600), 10);
});

test('late and repeated samples change nothing, and a clock that is set back is followed', () => {
  const unmoved = (extras, which) => {
    const [clean, dirty] = [0, 1].map(() => heaterLoop({ kp: 2, ki: 0.01, kd: 30 }, lawsOf(perSecond())[which]));
    const sampleAt = (at) => [{ payload: 59 + Math.sin(at) / 2 }, 10 * at];
    for (const [at, age] of extras.entries()) {
      const output = give(clean, ...sampleAt(at));
      near(give(dirty, ...sampleAt(at)), output);
      near(give(dirty, ...sampleAt(at - age)), output);
    }
  };
  fc.assert(fc.property(fc.array(fc.nat(5), { maxLength: 40 }), fc.nat(3), unmoved), { seed: 1 });

  const loop = heaterLoop({ ki: 1 });
  const outputs = [5000, 5001, 0, 1, 2, 3].map((seconds) => give(loop, { payload: 59 }, seconds));
  assert.deepEqual(outputs, [0, 1, 1, 1, 1, 2]);
});

test('without an integral, the return from manual mode leaves no lasting offset', () => {
  for (const terms of [perSecond(), perSample]) {
    const loop = heaterLoop({ kp: 2 }, pid(true, terms));
    give(loop, { payload: 20, enable: 0 });
    let output = give(loop, { payload: 20, enable: 1 }, 1);
    assert.equal(output, 0);
    for (let seconds = 2; seconds < 100; seconds++) output = give(loop, { payload: 20 }, seconds);
    near(output, 80, 0.01);
  }
});

test('a new setpoint does not reach the derivative, nor with weight 0 the proportional term', () => {
  for (const [weight, step] of [
    [1, 20],
    [0, 0],
  ]) {
    const loop = heaterLoop({ kp: 4, ki: 1e-9, kd: 100, initial: 20 }, pid(true, perSecond(weight)));
    give(loop, { payload: 60 });
    near(give(loop, { payload: 60, setpoint: 65 }, 1), 20 + step);
  }
});

test('the derivative follows a ramp, and adds at most 8 × kp of a jump however fast the samples come', () => {
  const ramp = heaterLoop({ kp: 1, kd: 40, min: -100 });
  let output;
  for (let seconds = 0; seconds <= 100; seconds++) output = give(ramp, { payload: 50 + seconds / 10 }, seconds);
  near(output, -4);

  const noisy = heaterLoop({ kp: 1, kd: 40, min: -100 });
  give(noisy, { payload: 60 });
  near(give(noisy, { payload: 59 }, 0.001), 9, 0.01);
});

test('manual mode holds its output, and every PID returns from it without a jump', () => {
  for (const law of [...lawsOf(perSecond()), ...lawsOf(perSample)]) {
    const loop = heaterLoop({ kp: 4, ki: 0.001, kd: 2 }, law);
    give(loop, { payload: 55 });
    assert.equal(give(loop, { topic: 'enable', payload: 0 }), 0);
    assert.equal(give(loop, { topic: 'disabled_op', payload: '35' }), 35);
    for (let seconds = 1; seconds < 50; seconds++) assert.equal(give(loop, { payload: 55 - seconds / 5 }, seconds), 35);
    assert.equal(give(loop, { topic: 'enable', payload: true }), undefined);
    near(give(loop, { payload: 45 }, 50), 35);
    const next = give(loop, { payload: 45 }, 51);
    assert.ok(next > 35 && next < 35.3, `${next}`);
  }
});

test('a command is never taken for a measurement', () => {
  for (const payload of [0, '0', false, 'false', ' Off '])
    assert.equal(readInput({ topic: 'enable', payload }).enable, false);
  assert.equal(readInput({ enable: 0, payload: Date.now() }).measurement, undefined);
  assert.equal(readInput({ enable: 1, payload: 20 }).measurement.value, 20);
  assert.deepEqual(readInput({ topic: 'kp', payload: 3 }).gains, { kp: 3 });
  assert.throws(() => readInput({ topic: 'enable', payload: 'maybe' }), /1 or true to enable/);
  assert.throws(() => readInput({ topic: 'prop_band', payload: 3 }), /send msg.gains/);
  const onConsumer = controllerOf(hpa, { setpoint: 9, min: 0, max: 9, rounding: 'nearest' });
  assert.equal(give(onConsumer, { payload: 5, consumer: {}, enable: false }), 1);
});

test("a tuner's gains are converted to the PID's unit of time", () => {
  const loop = heaterLoop();
  give(loop, { gains: { kp: 1, ki: 10, kd: 2 }, tuning: { timeBase: 'samples', interval: 5 } });
  assert.deepEqual(loop.commandsOf(''), { setpoint: 60, kp: 1, ki: 2, kd: 10 });
});

/** Two lags and a dead time, in samples of a second, from 20 degrees. It takes an output and gives the next measurement. */
function plantOf({ gain = 0.8, lag = 200, sensorLag = 1, delay = 10, noise = 0, resolution = 0, seed = 1 }) {
  const [random, onItsWay] = [new Random(seed), Array(delay).fill(0)];
  let [body, sensor] = [0, 0];
  return (output) => {
    onItsWay.push(output);
    body += (gain * onItsWay.shift() - body) / lag;
    sensor += (body - sensor) / sensorLag;
    const value = 20 + sensor + noise * random.normal();
    return resolution ? resolution * Math.round(value / resolution) : value;
  };
}

const designer = {
  process: async (...given) => designForProcess(...given),
  prefetch: async (...given) => designForPrefetch(...given),
};
const relay = {
  plant: 'process',
  method: 'amigo',
  form: 'pid',
  setpoint: 60,
  low: 0,
  high: 100,
  effect: 'raises',
  timeLimit: 14_400,
};

async function tune(plant, { secondsEach = 1, ...options } = {}, measurementOf = (value) => ({ value })) {
  const tuner = new Tuner({ ...relay, ...options }, designer);
  tuner.start();
  for (let seconds = 0, turn = { output: 0 }; ; seconds++) {
    turn = tuner.take(measurementOf(plant(turn.output)), 1000 * secondsEach * seconds);
    if (turn.tuned) return turn.tuned;
  }
}

/** The mean size of the error once `seconds` have passed under these gains. */
function errorAfter(seconds, plant, tuned, setpoint) {
  const loop = heaterLoop({ setpoint });
  give(loop, tuned);
  let [output, sum] = [tuned.tuning.output, 0];
  for (let second = 0; second < seconds + 200; second++) {
    const payload = plant(output);
    output = give(loop, { payload }, second);
    if (second >= seconds) sum += Math.abs(payload - setpoint);
  }
  return sum / 200;
}

test('the relay experiment finds the gain, the lag and the dead time', async () => {
  const { tuning } = await tune(plantOf({}));
  near(tuning.gain, 0.8, 0.03);
  near(tuning.lag, 200, 8);
  near(tuning.delay, 10, 1);
});

test('it finds them in a room that takes hours, through a flickering sensor, and through glitches', async () => {
  near((await tune(plantOf({}), { secondsEach: 60 })).tuning.delay, 600, 60);

  const flickering = plantOf({ lag: 2000, delay: 40, resolution: 1, noise: 0.05 });
  near((await tune(flickering, { setpoint: 60.5 })).tuning.delay, 40, 3);

  let count = 0;
  const glitching = (value) => ({ value: ++count % 50 ? value : -127 });
  near((await tune(plantOf({ noise: 0.05 }), {}, glitching)).tuning.delay, 10, 1);
});

test('its gains settle a level, which integrates, within thirty dead times', async () => {
  const filling = plantOf({ gain: 1e5, lag: 2e7 });
  const tank = (inflow) => filling(inflow - 40);
  near(errorAfter(300, tank, await tune(tank), 62), 0, 0.05);
});

test('its gains hold any heater or cooler at a new setpoint, through noise and a coarse sensor', async () => {
  const plants = fc.record({
    gain: fc.constantFrom(0.6, 1.5, -0.7),
    lag: fc.integer({ min: 20, max: 600 }),
    sensorLag: fc.integer({ min: 1, max: 20 }),
    delay: fc.integer({ min: 0, max: 40 }),
    noise: fc.constantFrom(0, 0.02, 0.2),
    resolution: fc.constantFrom(0, 0.0625, 0.5),
    seed: fc.nat(),
  });
  const holds = async (settings, form) => {
    const [plant, sign] = [plantOf(settings), Math.sign(settings.gain)];
    const tuned = await tune(plant, { form, setpoint: 20 + 35 * sign, effect: sign > 0 ? 'raises' : 'lowers' });
    near(errorAfter(1500, plant, tuned, 20 + 40 * sign), 0, 0.4);
  };
  await fc.assert(fc.asyncProperty(plants, fc.constantFrom('pi', 'pid'), holds), {
    seed: 1,
    numRuns: 40,
    endOnFailure: true,
  });
});

test('every combination that the dialog offers gives gains that work, and those for a consumer that it hides do not', async () => {
  for (const method of ['amigo', 'cohen-coon', 'ziegler-nichols', 'root-locus']) {
    for (const form of ['p', 'pi', 'pid']) {
      const onConsumer = tune((prefetch) => 100 * Math.min(prefetch, 40), {
        plant: 'consumer',
        method,
        form,
        samples: 2,
      });
      assert.equal(
        await onConsumer.then(
          ({ instability }) => !instability,
          () => false,
        ),
        canWork('consumer', method, form),
        `${method} ${form}`,
      );
      const plant = plantOf({});
      if (canWork('process', method, form))
        near(errorAfter(1500, plant, await tune(plant, { method, form }), 60), 0, 0.5);
      else await assert.rejects(tune(plant, { method, form }), /choose/i);
    }
  }
});

test('a plant that cannot be tuned is given up, with what to change', async () => {
  await assert.rejects(
    tune(plantOf({ gain: 0.3 })),
    /choose a Setpoint within reach: at output 100 it levels off at 50/,
  );
  await assert.rejects(tune(plantOf({ gain: -0.3 })), /change More output/);
  await assert.rejects(
    tune(plantOf({ gain: 0, noise: 0.1 }), { timeLimit: 600 }),
    /check that output 1 drives the process/,
  );
  await assert.rejects(tune(plantOf({ gain: 0, noise: 1 }), { setpoint: 20, band: 0.5 }), /hardly follows the output/);
  await assert.rejects(
    tune(plantOf({}), {}, (value) => ({ value, consumer: {} })),
    /set "Tune for"/,
  );
});
