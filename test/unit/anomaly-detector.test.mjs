import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import * as v from 'valibot';
import { AnomalyDetector, detectorStateSchema, isUnusual } from '#src/alarm/detector';
import { Plant, START } from '#support/alarms';
import { normalise, scoreSeries } from '#support/nab';
import { sensors, seriesOf } from '#support/sensors';

const DAY = 288;
const STEP_MS = 300_000;

function scoresOf(values, detector = new AnomalyDetector()) {
  return values.map((value, step) => detector.observe(START + step * STEP_MS, value));
}
const unusualSteps = (values, sensitivity = 'normal') =>
  scoresOf(values).flatMap((score, step) => (isUnusual(score, sensitivity) ? [step] : []));

for (const name of Object.keys(sensors)) {
  test(`over half a year, a healthy sensor raises less than one alarm a week: ${name}`, () => {
    const plant = new Plant().play(seriesOf(name, 26 * 7 * DAY, { day: DAY }), { seconds: 300 });
    const raised = plant.take().filter((event) => event.endsWith('raised'));
    assert.ok(raised.length < 26, String(raised));
  });
}

const FAULTS = {
  'a spike': { change: (value, since) => value + (since ? 0 : 8), within: 0 },
  'a lasting jump': { change: (value) => value + 5, within: 3 },
  'a drift': { change: (value, since) => value + since / 10, within: 50 },
  'a day without its cycle': {
    change: (value, since, step) => value - 3 * Math.sin((2 * Math.PI * step) / DAY),
    within: 72,
  },
};

for (const [name, { change, within }] of Object.entries(FAULTS)) {
  test(`${name} in a room is found as it begins`, () => {
    for (const seed of [1, 2, 3, 4, 5]) {
      const start = 10 * DAY;
      const room = seriesOf('room', 11 * DAY, { seed, day: DAY });
      const steps = unusualSteps(room.map((value, step) => (step < start ? value : change(value, step - start, step))));
      const first = steps.find((step) => step >= start);
      assert.ok(first <= start + within, `seed ${seed}: after ${first - start} samples`);
    }
  });
}

test('a spike has no echo on the next day', () => {
  for (const seed of [1, 2, 3, 4, 5]) {
    const detector = new AnomalyDetector();
    const room = seriesOf('noise', 240, { seed }).map(
      (noise, hour) => noise / 10 + 3 * Math.sin((Math.PI * hour) / 12),
    );
    const scores = room.map((value, hour) =>
      detector.observe(START + hour * 3_600_000, value + (hour === 150 ? 6 : 0)),
    );
    assert.deepEqual(
      [150, 174, 198].map((hour) => isUnusual(scores[hour], 'normal')),
      [true, false, false],
    );
  }
});

test('wild readings that come again and again do not hide a small lasting jump', () => {
  const values = seriesOf('noise', 3100).map(
    (value, step) => value + (step % 300 === 150 ? 200 : 0) + (step < 3000 ? 0 : 4),
  );
  assert.ok(unusualSteps(values).find((step) => step >= 3000) < 3020);
});

test('a counter is judged by its rate, and its resets and dropouts to 0 are not unusual', () => {
  const meter = seriesOf('counter', 10 * DAY, { day: DAY });
  const faulty = meter.map((value, step) => (step % 500 > 496 ? 0 : step > 1200 ? value - meter[1200] : value));
  assert.deepEqual(
    unusualSteps(faulty).filter((step) => step > 3 * DAY),
    [],
  );
  const leaking = meter.map((value, step) => value + 1e7 * Math.max(0, step - 2000));
  assert.equal(
    unusualSteps(leaking).find((step) => step > 3 * DAY),
    2002,
  );
});

test('a meter whose last digit wavers is a counter, and a thermometer that wavers is not', () => {
  const isCounter = (valueAt) => {
    const detector = new AnomalyDetector();
    scoresOf(
      Array.from({ length: 500 }, (_, step) => valueAt(step)),
      detector,
    );
    return detector.state().counter.isCounter;
  };
  assert.equal(
    isCounter((step) => 100 + Math.floor(step / 4) + Number(step % 4 === 2)),
    true,
  );
  assert.equal(
    isCounter((step) => 20 + (step % 2)),
    false,
  );
});

test('a fast sensor is judged in its first minutes', () => {
  const plant = new Plant().play([...seriesOf('noise', 200), 40], { seconds: 1 });
  assert.match(plant.events[0].text, /it is at 40, where about (19|20)[\d.]* was expected/);
});

test('a higher sensitivity finds all that a lower one finds, and more', () => {
  const values = seriesOf('bursts', 30 * DAY);
  const [low, normal, high] = ['low', 'normal', 'high'].map((sensitivity) => unusualSteps(values, sensitivity));
  assert.ok(low.every((step) => normal.includes(step)) && normal.every((step) => high.includes(step)));
  assert.ok(low.length < high.length);
});

test('the score does not depend on the unit', () => {
  const values = seriesOf('office', 20 * DAY, { day: DAY });
  assert.deepEqual(scoresOf(values.map((value) => value / 1024)), scoresOf(values));
});

test('for any samples the score is from 0 to 1, and a saved state goes on exactly as the detector would have', () => {
  const value = fc.oneof(fc.double({ min: -1e100, max: 1e100 }), fc.integer({ min: 0, max: 3 }));
  const gap = fc.oneof(fc.constant(3_600_000), fc.integer({ min: -1e7, max: 1e8 }));
  const check = (samples, cut) => {
    let [time, restored] = [START, new AnomalyDetector()];
    const whole = new AnomalyDetector();
    for (const [index, [elapsed, reading]] of samples.entries()) {
      if (index === cut)
        restored = new AnomalyDetector(v.parse(detectorStateSchema, JSON.parse(JSON.stringify(whole.state()))));
      const score = whole.observe((time += elapsed), reading);
      assert.ok(score >= 0 && score <= 1);
      assert.equal(restored.observe(time, reading), score);
    }
  };
  const samples = fc.array(fc.tuple(gap, value), { maxLength: 300, size: 'max' });
  fc.assert(fc.property(samples, fc.nat(200), check), { seed: 1, numRuns: 100 });
});

test("NAB's score is 100 for an alarm at the start of each window, 0 for none, and falls with each false alarm", () => {
  const series = { times: Array(1000), windows: [[400, 499]] };
  const score = (...rows) => normalise([scoreSeries(series, rows)]);
  assert.deepEqual(
    [score(400), score(), score(100, 400, 450), score(300, 400), score(400, 900)],
    [100, 0, 100, 94.5, 94.5],
  );
  assert.ok(Math.abs(scoreSeries(series, [450]).raw - 0.86) < 0.001);
});
