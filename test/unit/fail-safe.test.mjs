// The controllers' fail-safe and their loops by topic, in simulated time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { astar } from '#src/control/astar';
import { hpa } from '#src/control/hpa';
import { onOff, onOffDeadzone, onOffHysteresis } from '#src/control/onoff';
import { pid, pidDeadzone, pidErrorSquare, pidIncremental } from '#src/control/pid';
import { perSecond } from '#src/control/pid-terms';
import { Random } from '#src/lab/random';
import { actionsOf, answerOf, controllerOf, savedOf } from '#support/control';

const terms = perSecond();
const PIDS = [pid(true, terms), pidDeadzone(true, 0.5, terms), pidErrorSquare(true, terms), pidIncremental(terms)];
const LAWS = [...PIDS, onOff, onOffDeadzone(), onOffHysteresis(), astar(0), hpa];
const HEATER = { timeBase: 'seconds', setpoint: 60, kp: 1, min: 0, max: 100, rounding: 'none' };
const heater = (options) => controllerOf(PIDS[0], { ...HEATER, ...options });

/** Sends a reading each second, and returns the actions. */
const feed = (controller, readings, from = 0, topic = undefined) =>
  readings.map((payload, at) => answerOf(controller, { topic, payload }, from + at));
const measured = (readings, options) => feed(heater(options), readings).map(({ control }) => control?.measured);
const timeoutAfter = (times, controller = heater()) => {
  for (const seconds of times) answerOf(controller, { payload: 20 }, seconds);
  return controller.dueAt('') / 1000 - times.at(-1);
};
const every = (gap, count, from = 0) => Array.from({ length: count }, (_, at) => from + gap * at);

const FAULTS = {
  silent: undefined,
  loose: -127,
  powerOn: 85,
  zero: 0,
  word: 'unavailable',
  none: null,
  nan: NaN,
  high: 999,
};

const room = fc.record({
  gap: fc.constantFrom(1, 2, 5, 20),
  noise: fc.constantFrom(0, 0.02, 0.3),
  resolution: fc.constantFrom(0, 0.0625, 0.5, 1),
  lag: fc.integer({ min: 300, max: 2000 }),
  gain: fc.constantFrom(0.3, 0.45),
  outages: fc.array(
    fc.record({ fault: fc.constantFrom(...Object.keys(FAULTS)), length: fc.integer({ min: 1, max: 500 }) }),
    { maxLength: 3 },
  ),
});
const world = fc.record({
  law: fc.nat(LAWS.length - 1),
  cools: fc.boolean(),
  sensorTimeout: fc.constantFrom(undefined, 90),
  safeOutput: fc.constantFrom(undefined, 7),
  rooms: fc.array(room, { minLength: 1, maxLength: 3 }),
  stops: fc.array(fc.record({ at: fc.nat(3000), isDeploy: fc.boolean() }), { maxLength: 5 }),
  seed: fc.nat(),
});

test('a dead sensor leaves the plant at the safe output after the timeout, and a healthy one never trips it', () => {
  const holds = ({ law, cools, sensorTimeout, safeOutput, rooms, stops, seed }) => {
    const random = new Random(seed);
    const sign = cools && law < PIDS.length ? -1 : 1;
    const ambient = sign > 0 ? 20 : 60;
    const options = {
      ...HEATER,
      setpoint: 40,
      kp: 5 * sign,
      ki: 0.01 * sign,
      sensorTimeout,
      safeOutput,
      stallTime: 1e6,
    };
    const safe = safeOutput ?? 0;
    const plants = rooms.map((settings, at) => ({
      ...settings,
      topic: `room ${at}`,
      value: ambient,
      output: 0,
      goodAt: 0,
      reports: 0,
    }));
    let controller = controllerOf(LAWS[law], options);
    const apply = (actions) => {
      for (const { topic, output, fault } of actions) {
        const plant = plants.find((each) => each.topic === topic);
        if (output !== undefined) plant.output = output;
        if (!fault) continue;
        assert.ok(plant.isBroken, `a healthy sensor was given up: ${fault}`);
        assert.ok(++plant.reports === 1, 'a fault is reported once');
      }
    };

    for (let second = 0; second < 3000; second++) {
      for (const { isDeploy } of stops.filter(({ at }) => at === second && second > 100)) {
        const before = plants.map(({ output }) => output);
        if (!isDeploy) apply(controller.leave());
        controller = controllerOf(LAWS[law], options, second, savedOf(controller, isDeploy));
        apply(controller.check(1000 * second));
        assert.deepEqual(
          plants.map(({ output }) => output),
          isDeploy ? before : plants.map(() => safe),
        );
        if (!isDeploy) for (const plant of plants) plant.reports = 0;
      }
      for (const plant of plants) {
        const { topic, gap, noise, resolution, outages } = plant;
        plant.value += (ambient + sign * plant.gain * plant.output - plant.value) / plant.lag;
        const outage = outages[Math.floor(second / 900)];
        const isOut = outage && second % 900 >= 300 && second % 900 < 300 + outage.length;
        if (second % gap === 0) {
          const exact = plant.value + noise * random.normal();
          const isGlitch = second > 100 && second % (37 * gap) === 0;
          const good = resolution ? resolution * Math.round(exact / resolution) : exact;
          const payload = isOut ? FAULTS[outage.fault] : isGlitch ? -127 : good;
          plant.isBroken = isOut || (isGlitch && plant.isBroken);
          if (payload !== undefined) apply(actionsOf(controller, { topic, payload }, second));
          if (payload === good) {
            assert.equal(controller.conditionOf(topic).kind, 'controlling');
            [plant.goodAt, plant.reports] = [second, 0];
          }
        }
      }
      apply(controller.check(1000 * second));
      for (const { gap, goodAt, output } of plants) {
        // One deploy lets the wait begin again.
        const timeout = sensorTimeout ?? Math.max(30, 10 * gap);
        const deploy = stops.find(({ at, isDeploy }) => isDeploy && at > goodAt && at <= second);
        if (second - goodAt > (deploy ? 2 : 1) * timeout) assert.equal(output, safe, `at ${second} s`);
      }
    }
  };
  fc.assert(fc.property(world, holds), { seed: 1, numRuns: 40, endOnFailure: true });
});

test("the timeout follows the sensor's spacing, and is not misled by bursts or by one outage", () => {
  assert.equal(timeoutAfter([0, 1, 2]), 30);
  assert.equal(timeoutAfter(every(0.01, 200)), 30);
  assert.equal(timeoutAfter([0, 60, 120]), 600);
  assert.equal(timeoutAfter([0]), 1800);
  assert.equal(timeoutAfter([0, 0.1, 0.2]), 1800);
  assert.equal(timeoutAfter([0, 0.1, 0.2, 60, 60.1, 60.2, 120]), 600);
  assert.equal(timeoutAfter([0, 1, 2, 3600, 3601]), 30);
  assert.equal(timeoutAfter([0, ...every(1, 12, 900)]), 30);
  assert.equal(timeoutAfter([0, 1, 2, 102, 202]), 200);
  assert.ok(timeoutAfter([...every(300, 5), ...every(10, 500, 1210)]) > 600, 'a heartbeat is remembered');
  assert.equal(timeoutAfter([0], heater({ sensorTimeout: 5 })), 5);
  assert.equal(heater().dueAt(''), Infinity);
  assert.equal(heater({ sensorTimeout: 5 }).dueAt(''), 5000);
});

test('a sensor that flips between an error code and real values keeps control, and shows its spacing', () => {
  const controller = heater();
  const actions = feed(controller, [-127, 20, -127, 20, 85, 20, -127, 20]);
  assert.deepEqual(
    actions.map(({ output, fault }) => fault ?? output),
    [0, 40, 40, 40, 40, 40, 40, 40],
  );
  assert.equal(controller.dueAt(''), 37_000);
});

test('max_interval sets the timeout, as a topic or as a property', () => {
  for (const msg of [
    { topic: 'max_interval', payload: '600' },
    { max_interval: 600, payload: 20 },
  ]) {
    const controller = heater();
    answerOf(controller, msg);
    assert.equal(timeoutAfter([0, 1, 2], controller), 600);
  }
});

test('an error code is skipped, and a run of them is a dead sensor until good readings return', () => {
  for (const code of [-127, 85, 0, -20, 850, -999]) {
    const actions = feed(heater({ setpoint: 25 }), [20, 20, code, 20, ...Array(7).fill(code), 21]);
    assert.deepEqual(
      actions.map(({ output }) => output),
      [5, 5, 5, 5, 5, 5, 5, 5, 0, 0, 0, 4],
    );
    assert.equal(actions.filter(({ fault }) => fault).length, 1);
  }
  assert.deepEqual(measured([-127, -127, 20]), [null, null, 20]);
  assert.deepEqual(measured([85, 20, 20]), [null, 20, 20]);
  assert.deepEqual(measured([20, 31, 9], { validMin: 10, validMax: 30 }), [20, null, null]);
  assert.deepEqual(measured([60, 60.1, 60, 60.2, 60.1, 60, 12, 12, 12]).slice(6), [12, null, null]);
  assert.deepEqual(measured([20, 0, 0], { checkJumps: false }), [20, 0, 0]);
});

test('real steps, coarse sensors and values that were seen before are believed', () => {
  for (const readings of [
    [20, 20, 20, 35, 35, 35, 35, 35, 35],
    [0, 0, 0, 1, 1, 1, 1, 1, 1],
    [20, 20.1, 20, 20.1, 20.2, 20.1, 5, 5.1, 5],
    [0, 30, 50, 50, 51, 50, 51, 0, 0, 0, 0, 0, 0],
    [83, 84, 85, 85, 85, 85, 85, 85, 85],
  ])
    assert.deepEqual(measured(readings), readings);
  assert.deepEqual(measured([20, 20, 900, 901, 901]), [20, 20, null, 901, 901]);
});

test('the integral does not grow while the sensor is dead', () => {
  const controller = heater({ kp: 10, ki: 0.01 });
  const before = feed(controller, [58, 58, 58]).at(-1).output;
  assert.equal(controller.check(40_000)[0].output, 0);
  assert.equal(answerOf(controller, { payload: 58 }, 500).output, before);
});

test('manual mode keeps its output and reports a dead sensor, and its end then gives the safe output', () => {
  const controller = heater({ manualOutput: 40 });
  feed(controller, [20, 20, 20]);
  answerOf(controller, { enable: false }, 3);
  const [{ output, fault }] = controller.check(100_000);
  assert.equal(output, 40);
  assert.match(fault, /no sample for 30 s, and manual mode keeps its output/);
  answerOf(controller, { enable: true }, 101);
  const [ended] = controller.check(101_000);
  assert.deepEqual([ended.output, ended.fault], [0, undefined]);
});

test("a consumer's samples are never doubted, and it gets no safe output", () => {
  const controller = heater({ sensorTimeout: 1, validMax: 10 });
  assert.equal(answerOf(controller, { payload: 50, consumer: {} }).control.measured, 50);
  assert.deepEqual([controller.check(1e9), controller.leave()], [[{ topic: '' }], [{ topic: '' }]]);
  assert.equal(controller.conditionOf('').kind, 'waiting');
});

test('full output without progress is reported once, and stops the plant only if that is asked for', () => {
  const random = new Random(1);
  const hour = (valueAt) => every(1, 3600).map((second) => valueAt(second) + 0.2 * random.normal());
  const faultsOf = (actions) => actions.filter(({ fault }) => fault).length;
  const strong = { kp: 2, ki: 0.05, kd: 5 };

  const reporting = feed(
    heater(strong),
    hour(() => 25),
  );
  assert.deepEqual([faultsOf(reporting), reporting.at(-1).output > 90], [1, true]);
  assert.equal(
    faultsOf(
      feed(
        heater(strong),
        hour((second) => 25 + second / 1000),
      ),
    ),
    0,
  );
  assert.equal(
    faultsOf(
      feed(
        heater(strong),
        hour(() => 70),
      ),
    ),
    0,
  );

  const stopping = heater({ ...strong, stopOnStall: true });
  assert.equal(
    feed(
      stopping,
      hour((second) => 25 - second / 1000),
    ).at(-1).output,
    0,
  );
  assert.equal(stopping.conditionOf('').kind, 'failed');
  feed(stopping, [50, 50.1], 3600);
  assert.equal(stopping.conditionOf('').kind, 'controlling');
});

test('each topic has its own setpoint and mode, and a command without a topic is for all', () => {
  const controller = heater({ setpoint: 20 });
  const setpoints = () =>
    ['hall', 'bath', 'bed'].map((topic) => answerOf(controller, { topic, payload: 15 }).control.setpoint);
  answerOf(controller, { topic: 'bath', setpoint: 24 });
  assert.deepEqual(setpoints(), [20, 24, 20]);
  assert.deepEqual(actionsOf(controller, { topic: 'sauna', setpoint: 90 }), []);
  answerOf(controller, { topic: 'bed', setpoint: 17 });
  assert.deepEqual(setpoints(), [20, 24, 17]);
  answerOf(controller, { topic: 'setpoint', payload: 16 });
  assert.deepEqual(setpoints(), [16, 16, 16]);
  const topicsOf = (msg) => actionsOf(controller, msg).map(({ topic, output }) => `${topic} ${output}`);
  assert.deepEqual(topicsOf({ topic: 'bed', enable: 0 }), ['bed 0']);
  assert.deepEqual(topicsOf({ topic: 'enable', payload: 0 }), ['hall 0', 'bath 0', 'bed 0']);
});

test('the only loop follows commands with any topic, until that topic turns out to be a room', () => {
  const controller = heater();
  const setpointOf = (topic) => answerOf(controller, { topic, payload: 15 }).control.setpoint;
  setpointOf('oven/temperature');
  answerOf(controller, { topic: 'slider', setpoint: 75 });
  assert.equal(setpointOf('oven/temperature'), 75);
  assert.deepEqual([setpointOf('slider'), setpointOf('oven/temperature')], [75, 60]);
});

test('a check for one topic leaves the others alone', () => {
  const controller = heater({ sensorTimeout: 5 });
  for (const topic of ['hall', 'bath']) feed(controller, [20], 0, topic);
  const failed = (topics) => controller.check(5000, topics).map(({ topic, output }) => `${topic} ${output}`);
  assert.deepEqual([failed(['bath', 'unknown']), failed(['hall'])], [['bath 0'], ['hall 0']]);
});

test("a loop that loses another room's timeout is among the actions, so that its timer is set again", () => {
  const controller = heater({ sensorTimeout: 5 });
  feed(controller, [20], 0, 'hall');
  actionsOf(controller, { topic: 'bath', max_interval: 1000 });
  assert.equal(controller.dueAt('hall'), 1_000_000);
  const topics = actionsOf(controller, { topic: 'bath', payload: 20 }).map(({ topic }) => topic);
  assert.deepEqual([topics, controller.dueAt('hall')], [['hall', 'bath'], 5000]);
});

test('a topic beyond the limit is refused, until a dead one can make room or is reset', () => {
  const controller = heater({ sensorTimeout: 10 });
  for (const topic of every(1, 1000)) answerOf(controller, { topic, payload: 20 });
  assert.throws(() => answerOf(controller, { topic: 'more', payload: 20 }), /at most 1000 topics/);
  assert.equal(controller.check(10_000).length, 1000);
  assert.equal(answerOf(controller, { topic: 'more', payload: 20 }, 11).output, 40);
  answerOf(controller, { reset: true }, 11);
  assert.deepEqual(controller.topics, ['more']);
});
