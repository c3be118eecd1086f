// What is plain from a series holds in its forecast.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Grid } from '#src/forecast/grid';
import { SeriesStore } from '#src/forecast/seasonal/series-store';
import { FitBudget } from '#src/forecast/seasonal/fit-budget';
import { marksOf } from '#src/forecast/topics';
import { readSeries } from '#src/messages/series';
import { randomOf, seriesOf, wave } from '#support/sensors';

const START = Date.UTC(2026, 5, 1);
/** In samples, which come every half hour. */
const DAY = 48;
const STEP_MS = 86_400_000 / DAY;
const marks = marksOf({});
const steps = (length, valueAt) => Array.from({ length }, (_, step) => valueAt(step));
const storeOf = (settings) =>
  new SeriesStore({ horizon: 12, clockChanges: () => [], sensitivity: 'normal', ...settings });

function stream(values, settings) {
  const store = storeOf(settings);
  const observations = values.map((value, step) => ({ value, time: START + step * STEP_MS, stamped: true }));
  return observations.map((observation) => store.answer({ marks, now: 0, observation }));
}

/** Each forecast from the sample `from` on is within `tolerance` of the truth. */
function assertFollows(forecasts, truthAt, from, tolerance) {
  for (let at = from; at < forecasts.length; at++) {
    for (const [step, value] of forecasts[at].values.entries()) {
      const truth = truthAt(at + 1 + step);
      assert.ok(Math.abs(value - truth) <= tolerance, `${value} for ${truth}, ${step + 1} steps after sample ${at}`);
    }
  }
}

/** A solar meter's lifetime total. */
function meterOf(length, seed) {
  const { uniform } = randomOf(seed);
  let total = 50_000;
  return steps(length, (step) => (total += Math.round(Math.max(0, 10 * wave(step, DAY) * (0.8 + 0.4 * uniform())))));
}

test('a battery that has stopped at 100 % is not forecast above it', () => {
  const { uniform } = randomOf(1);
  let level = 60;
  const charge = (step) => (wave(step, DAY) > 0 ? 12 * wave(step, DAY) * uniform() : -1.5);
  const values = steps(6 * DAY, (step) => Math.round((level = Math.min(100, level + charge(step)))));
  for (const { upper } of stream(values).slice(DAY)) assert.ok(Math.max(...upper) <= 100);
});

test('a percentage is not forecast above 100 from its second reading there, and a line goes on through 100', () => {
  for (const start of [[60, 55, 50], []]) {
    const charging = [...start, ...steps(11, (step) => 50 + 5 * step), 100];
    assert.equal(Math.max(...stream(charging).at(-1).upper), 100);
  }
  assert.equal(Math.round(stream(steps(21, (step) => 80 + step)).at(-1).value), 112);
});

test('a new meter that has stood still is not forecast to fall after its first rises', () => {
  const readings = [...Array(30).fill(500), 503, 503, 504, 504, 504, 511];
  for (const [at, { values, lower }] of stream(readings).entries()) {
    // The band of the first sample is a guess, because one sample does not show what kind of series it is.
    assert.ok(Math.min(...(at ? lower : values)) >= readings[at], `${at}`);
  }
});

/** The error from the third day on, over that of the forecast `naive`. */
function relativeError(values, naive) {
  const forecasts = stream(values).slice(0, -12);
  let [own, other] = [0, 0];
  for (let at = 2 * DAY; at < forecasts.length; at++) {
    for (const [step, value] of forecasts[at].values.entries()) {
      own += Math.abs(value - values[at + 1 + step]);
      other += Math.abs(naive(at, at + 1 + step) - values[at + 1 + step]);
    }
  }
  return own / other;
}

test('air pressure, which wanders further than its tide moves it, is forecast better than as now', () => {
  for (let seed = 1; seed <= 4; seed++) {
    const { normal } = randomOf(seed);
    let [weather, slope] = [1013, 0];
    const values = steps(
      10 * DAY,
      (step) => (weather += slope = 0.96 * slope + 0.06 * normal()) + 0.4 * wave(step, DAY / 2),
    );
    const error = relativeError(values, (origin) => values[origin]);
    assert.ok(error < 1, `seed ${seed}: ${error}`);
  }
});

test('a phone that is charged at about the same time each night is forecast to be charged', () => {
  const lateness = [0, 2, -1, 1, 3, 0, 2];
  let level = 90;
  const values = steps(4 * DAY + 39, (step) => {
    const sincePlugged = (step % DAY) - 42 - lateness[Math.floor(step / DAY)];
    const isPlugged = sincePlugged >= 0 || step % DAY < 12;
    return (level = isPlugged ? Math.min(100, level + 25) : level - 2);
  });
  assert.ok(stream(values).at(-1).value > 90);
});

test('a bound gives way when the series passes it', () => {
  const values = steps(5 * DAY, (step) => Math.min(5, 10 * wave(step, DAY)));
  assert.ok(stream([...values, 6, 7, 8, 9, 10, 11]).at(-1).values[0] > 10);
});

test('a solar panel gives nothing at night, whatever the day has been like', () => {
  const forecasts = stream(seriesOf('solar', 7 * DAY, { day: DAY }));
  for (let at = 1.5 * DAY; at < forecasts.length; at++) {
    const night = forecasts[at].upper.filter((_, step) => wave(at + 1 + step, DAY) < -0.3);
    assert.equal(Math.max(0, ...night), 0, `after sample ${at}`);
  }
});

test('a meter that has never fallen is never forecast to fall', () => {
  const rises = fc.array(fc.constantFrom(0, 0, 0, 0.1, 1, 7, 400), { minLength: 20, maxLength: 120, size: 'max' });
  const neverFalls = (all) => {
    let total = 1000;
    const readings = [1, 2, 3, 4, ...all].map((rise) => (total += rise));
    for (const [at, { values, lower }] of [...stream(readings).entries()].slice(4)) {
      // A reading that is far from all the others is not believed at once.
      assert.ok(Math.min(...lower) >= readings[Math.max(0, at - 6)]);
      assert.ok(values.every((value, step) => !step || value >= values[step - 1]));
    }
  };
  fc.assert(fc.property(rises, neverFalls), { seed: 1, numRuns: 25 });
});

test("dropouts to 0 leave a meter's forecast as it was, and after a reset it counts on from 0", () => {
  const meter = meterOf(7 * DAY, 2);
  const isOut = (step) => [150, 200, 201].includes(step) || (step >= 245 && step < 260);
  const past = meter.slice(0, 6 * DAY);
  assertFollows(stream(past.map((value, step) => (isOut(step) ? 0 : value))), (step) => meter[step], 3 * DAY, 20);
  const restarted = meter.map((value, step) => (step < 198 ? value : value - meter[198]));
  assertFollows(stream(restarted.slice(0, 6 * DAY)), (step) => restarted[step], 202, 15);
});

test('a counter that starts again each day is forecast to do so', () => {
  const today = (step) => 0.25 * ((step + 20) % DAY);
  const forecasts = stream(steps(5 * DAY, today));
  assertFollows(forecasts, today, DAY, 0.3);
  assert.deepEqual(forecasts.at(-1).periods, [DAY]);
});

test('a fault code is a gap, however often or long it comes', () => {
  const room = (step) => 21 + 2 * wave(step, DAY);
  const faults = [
    [-127, (step) => step >= 110 && step < 113],
    [85, (step) => step >= 170 && step < 175],
    [0, (step) => step > 20 && (step * step) % 101 < 6],
  ];
  for (const [code, isFault] of faults) {
    const { normal } = randomOf(4);
    const values = steps(6 * DAY, (step) => (isFault(step) ? code : room(step) + 0.05 * normal()));
    assertFollows(stream(values), room, 3 * DAY, 0.4);
  }
  const long = steps(6 * DAY, (step) => (step >= 130 && step < 150 ? -127 : room(step)));
  assertFollows(stream(long), room, 165, 0.4);
});

test('a far value that keeps a schedule is no fault, and an edge that comes late is no new level', () => {
  const { normal } = randomOf(5);
  const pump = (step) => (step % DAY >= 20 && step % DAY < 23 ? 800 : 5);
  const pumped = steps(6 * DAY, (step) => pump(step) + (pump(step) === 5 ? normal() : 0));
  assertFollows(stream(pumped), pump, 4 * DAY, 200);

  const heating = (step) => (step % DAY >= 14 && step % DAY < 40 ? 21 : 16);
  const early = steps(5 * DAY + 18, (step) => heating(step === 5 * DAY + 12 ? step + 2 : step) + 0.05 * normal());
  assertFollows(stream(early), heating, 5 * DAY + 16, 1);
});

test('the interval is that of the polling, also with bursts between the polls', () => {
  const { uniform } = randomOf(6);
  const times = [START];
  for (let poll = 0; poll < 600; poll++) {
    const burst = poll > 20 && uniform() < 0.03 ? 40 + Math.floor(100 * uniform()) : 0;
    for (const wait of [307, ...Array(burst).fill(11)]) times.push(times.at(-1) + 1000 * wait);
  }
  const first = times.findLastIndex((time) => time < START + 86_400_000);
  for (let end = first; end < times.length; end += 17) {
    assert.equal(new Grid(Float64Array.from(times.slice(0, end))).interval, 307_000, `after ${end} samples`);
  }
});

test('an interval of 307 s is not rounded to five minutes when its times jitter', () => {
  for (let seed = 0; seed < 20; seed++) {
    const { uniform } = randomOf(seed);
    const times = Float64Array.from(steps(600, (step) => START + 1000 * (307 * step + 60 * uniform())));
    assert.ok(Math.abs(new Grid(times).interval - 307_000) < 1000, `seed ${seed}`);
  }
});

test('a day need not be a whole number of samples', () => {
  const truthAt = (time) => 20 + 3 * Math.max(0, wave(time - START, 86_400_000));
  const errorAt = (seconds) => {
    const { normal } = randomOf(7);
    const times = steps(Math.round((5.1 * 86_400) / seconds), (step) => START + 1000 * seconds * step);
    const rows = times.map((timestamp) => ({ timestamp, value: truthAt(timestamp) + 0.05 * normal() }));
    const { values } = storeOf({ horizon: 72 }).answer({ marks, now: 0, array: readSeries(rows, 'rows') });
    const errors = values.map((value, step) => Math.abs(value - truthAt(times.at(-1) + 1000 * seconds * (step + 1))));
    return errors.reduce((sum, error) => sum + error) / errors.length;
  };
  for (const seconds of [300, 307, 293.3]) assert.ok(errorAt(seconds) < 0.03, `${seconds} s: ${errorAt(seconds)}`);
});

test('no room is said to reach 0 on its first days, and a tank is said to run empty in good time', () => {
  for (let seed = 0; seed < 8; seed++) {
    const { normal } = randomOf(seed);
    const room = steps(2.5 * DAY, (step) => 20 + (1 + (seed % 4)) * wave(step + 6 * seed, DAY) + 0.05 * normal());
    assert.ok(!stream(room, { horizon: DAY, limit: 0 }).some(({ reaches }) => reaches), `room ${seed}`);
  }
  const { normal } = randomOf(1);
  const tank = stream(
    steps(31, (step) => 60 - step + 0.1 * normal()),
    { horizon: DAY, limit: 0 },
  );
  assert.ok(Math.abs((tank.at(-1).reaches - START) / STEP_MS - 60) <= 3);
});

test('1,000 full topics share one renewed fit in each round, while a single topic and short series are not held back', () => {
  const fitsIn = (rounds, topics, samples) => {
    const budget = new FitBudget();
    return steps(rounds * topics, () => (budget.earn(topics), budget.spend(samples))).filter(Boolean).length;
  };
  assert.deepEqual([fitsIn(100, 1000, 5000), fitsIn(100, 1, 5000), fitsIn(10, 1000, 500)], [120, 100, 10_000]);
});
