import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { SeriesStore } from '#src/forecast/seasonal/series-store';
import { Calibration } from '#src/forecast/seasonal/calibration';
import { marksOf } from '#src/forecast/topics';
import { readSeries } from '#src/messages/series';
import { clockChanges } from '#src/workers/forecast/clock-changes';
import { randomOf, seriesOf, wave } from '#support/sensors';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const START = Date.UTC(2026, 5, 1);
const marks = marksOf({});
const steps = (length, valueAt) => Array.from({ length }, (_, step) => valueAt(step));
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const error = (forecast, truthAt) => mean(forecast.values.map((value, step) => Math.abs(value - truthAt(step))));
const below = (value, max, what = '') => assert.ok(value < max, `${what} ${value} is not below ${max}`);
const storeOf = (settings) => new SeriesStore({ horizon: 24, clockChanges, sensitivity: 'normal', ...settings });
const atOnce = (array, settings) =>
  storeOf(settings).answer({ marks, now: 0, array: { ...readSeries(array, 'array'), time: 0 } });

/** The forecast after each sample. Plain numbers come an hour apart. */
function stream(samples, settings) {
  const store = storeOf(settings);
  return samples.map((sample, step) => {
    const { value, timestamp: time } =
      typeof sample === 'number' ? { value: sample, timestamp: START + step * HOUR } : sample;
    return store.answer({ marks, now: 0, observation: { value, time, stamped: true } });
  });
}

const daily = (step) => 20 + 5 * wave(step, 24);
function noisy(valueAt, length, deviation = 0.2) {
  const { normal } = randomOf(length);
  return steps(length, (step) => valueAt(step) + deviation * normal());
}

test('cycles are found from the values alone, whatever their length and shape', () => {
  const shapes = {
    wave,
    ramp: (step, period) => (step / period) % 1,
    square: (step, period) => Number((step / period) % 1 < 0.3),
    'two peaks': (step, period) => 0.5 * wave(step, period) + wave(2 * step, period),
  };
  for (const [name, shape] of Object.entries(shapes)) {
    for (const period of [7, 24, 50, 288, 777, 1440]) {
      const values = noisy((step) => 10 + step / period / 10 + shape(step, period), Math.max(150, 6 * period), 0.05);
      assert.deepEqual(atOnce(values).periods, [period], `${name} of ${period}`);
    }
  }
  assert.deepEqual(atOnce(noisy((step) => (step % 60 ? 1 : 9), 600)).periods, [60]);
  assert.deepEqual(atOnce(noisy((step) => 9 + wave(step, 24) + wave(step, 100), 900, 0.1)).periods, [24, 100]);
  assert.deepEqual(atOnce(seriesOf('office', 700)).periods, [24, 168]);
});

test('a week of minutes is found, and its weekend forecast', () => {
  const values = seriesOf('office', 27 * 1440, { day: 1440 });
  const forecast = atOnce(values.slice(0, -1440), { horizon: 1440 });
  assert.deepEqual(forecast.periods, [1440, 10_080]);
  below(
    error(forecast, () => 10),
    1,
  );
});

test('noise, random walks and switches have no cycle', () => {
  const found = ['noise', 'random walk', 'slow drift', 'on/off', 'bursts'].flatMap((name) =>
    steps(20, (seed) => atOnce(seriesOf(name, 40 + 40 * seed, { seed })).periods),
  );
  below(found.filter((periods) => periods.length).length, 4);
});

test('it forecasts from the first sample, and continues a constant or a line exactly', () => {
  const [first, ...later] = stream(Array(40).fill(42));
  for (const values of [first.values, ...later.map(({ upper }) => upper)]) assert.deepEqual(values, Array(24).fill(42));
  const line = (step) => 5e12 + 1000 * step;
  for (const [step, forecast] of stream(steps(40, line)).entries()) {
    if (step >= 3)
      below(
        error(forecast, (ahead) => line(step + 1 + ahead)),
        1,
        `after ${step + 1} samples`,
      );
  }
});

test('jitter, gaps, repeats and late samples leave the interval, the cycle and its phase', () => {
  const { uniform } = randomOf(3);
  const samples = noisy(daily, 500).flatMap((value, step) => {
    const sample = { value, timestamp: START + Math.round((step + 0.5 * (uniform() - 0.5)) * HOUR) };
    if (step < 499 && (uniform() < 0.1 || (step > 400 && step < 431))) return [];
    return uniform() < 0.1 ? [sample, sample] : [sample];
  });
  samples.splice(300, 0, ...samples.splice(295, 1));
  const streamed = stream(samples);
  for (const forecast of [streamed.at(-1), atOnce(samples.toReversed())]) {
    assert.deepEqual([forecast.periods, forecast.interval], [[24], 3600]);
    assert.equal(forecast.timestamp, samples.at(-1).timestamp + 24 * HOUR);
    below(
      error(forecast, (step) => daily(500 + step)),
      0.2,
    );
  }
  below(mean(streamed.map(({ unusual }) => unusual)), 0.01);

  const gapped = noisy(daily, 300).map((value, step) => (step % 11 === 0 || step > 294 ? null : value));
  below(
    error(atOnce(gapped), (step) => daily(300 + step)),
    0.2,
  );
});

test('a series goes on after a wrong date, a clock set back, a long silence and a new interval', () => {
  const at = (timeAt, length = 300) =>
    noisy(daily, length).map((value, step) => ({ value, timestamp: START + timeAt(step) }));
  const cases = {
    'wrong date': at((step) => (step === 250 ? 90_000 : step) * HOUR),
    'clock set back': at((step) => (step < 200 ? step : step - 96) * HOUR),
    'long silence': at((step) => (step < 295 ? step : step + 2400) * HOUR),
  };
  for (const [name, samples] of Object.entries(cases)) {
    const forecast = stream(samples).at(-1);
    assert.equal(forecast.timestamp, samples.at(-1).timestamp + 24 * HOUR, name);
    below(
      error(forecast, (step) => daily(300 + step)),
      0.3,
      name,
    );
  }
  assert.equal(stream(at((step) => Math.min(step, 200) * HOUR + Math.max(0, step - 200) * MINUTE)).at(-1).interval, 60);
});

test('after a history with no times, the interval is that of the first arrivals', () => {
  const store = storeOf();
  store.answer({ marks, now: 0, past: readSeries(noisy(daily, 600), 'past') });
  const arrivals = steps(3, (step) => ({ value: daily(600 + step), time: START + step * MINUTE, stamped: false }));
  assert.deepEqual(
    arrivals.map((observation) => store.answer({ marks, now: 0, observation }).interval),
    [10, 60, 60],
  );
});

test('a history with no times is fitted once, though the interval is still being measured', () => {
  const store = storeOf();
  const values = noisy(daily, 620);
  store.answer({ marks, now: 0, past: readSeries(values.slice(0, 600), 'past') });
  const models = values.slice(600).map((value, step) => {
    store.answer({ marks, now: 0, observation: { value, time: START + step * 1000, stamped: false } });
    return store.topics.entries.get('').series.series.fit.model;
  });
  assert.equal(new Set(models).size, 1);
});

test('a drift of a third of the noise in each step is carried on within 60 samples', () => {
  const level = (step) => 80 - 0.1 * Math.max(0, step - 400);
  const errors = stream(noisy(level, 500, 0.3)).map((forecast, at) => error(forecast, (step) => level(at + 1 + step)));
  // Staying level would miss by 1.25.
  below(mean(errors.slice(460)), 0.7);
});

test('a cycle of uneven length, as a thermostat has, is one cycle', () => {
  const { normal } = randomOf(5);
  let [temperature, heating] = [20, true];
  const values = steps(1500, () => {
    temperature += (heating ? 0.25 : -0.12) + 0.03 * normal();
    heating = temperature < (heating ? 21 : 19);
    return temperature;
  });
  for (let length = 500; length <= 1500; length += 100) assert.equal(atOnce(values.slice(0, length)).periods.length, 1);
});

test('a band that is too narrow or too wide comes to hold 80 %, and keeps its correction', () => {
  for (const halfWidth of [0.6, 2.2]) {
    const { normal } = randomOf(1);
    const bandOf = (calibration) => {
      const band = { values: Array(8).fill(0), lower: Array(8).fill(-halfWidth), upper: Array(8).fill(halfWidth) };
      calibration.correct(band);
      return band;
    };
    const calibration = new Calibration(8);
    const held = steps(3000, () => {
      calibration.observe(normal(), 1);
      return mean(bandOf(calibration).upper.map((high) => Math.abs(normal()) <= high));
    });
    below(Math.abs(mean(held.slice(500)) - 0.8), 0.03);
    assert.deepEqual(bandOf(new Calibration(8, calibration.factors)), bandOf(calibration));
  }
});

test('an outlier is unusual and changes nothing; a level that lasts is followed', () => {
  for (const usual of [daily, () => 20]) {
    const spikes = [100, 150, 151, 230, 299];
    const spiked = stream(noisy((step) => usual(step) + (spikes.includes(step) ? 8 : 0), 300));
    // The later spikes are like the first, so they are no longer new.
    assert.equal(
      spiked.findIndex(({ unusual }) => unusual),
      100,
    );
    for (const step of spikes) below(Math.abs(spiked[step].expected - usual(step)), 0.5, `expected at ${step}`);
    below(
      error(spiked.at(-1), (step) => usual(300 + step)),
      0.2,
    );

    const shifted = stream(noisy((step) => usual(step) + (step >= 200 ? 8 : 0), 300));
    assert.equal(
      shifted.findIndex(({ unusual }) => unusual),
      200,
    );
    assert.ok(!shifted.at(-1).unusual);
    for (let step = 202; step < 300; step++) {
      below(
        error(shifted[step], (ahead) => usual(step + 1 + ahead) + 8),
        0.5,
        `at ${step}`,
      );
    }
  }
});

test('a tank that is refilled reaches its limit when its drain says, and never goes below empty', () => {
  const level = (step) => (step < 150 ? 90 - step / 2 : step < 270 ? 175 - step / 2 : 215 - step / 2);
  const samples = noisy(level, 330);
  const forecasts = stream(samples, { horizon: 200, limit: 0 });
  for (const step of [280, 329]) below(Math.abs((forecasts[step].reaches - START) / HOUR - 430), 8, `at ${step}`);
  assert.equal(Math.min(...forecasts.at(-1).lower), 0);
  assert.equal(stream(samples, { horizon: 20, limit: 0 }).at(-1).reaches, null);
  assert.equal(stream([1, 2, 3, 4, 5], { limit: 10 }).at(-1).reaches, START + 9 * HOUR);
  below(stream([3, 2, 1, 0, -1]).at(-1).value, -20);
});

test('the band of the first forecast has a width, which grows with each step', () => {
  for (const value of [21.5, 0, -18, 1e-6]) {
    const [{ values, lower, upper }] = stream([value]);
    assert.deepEqual([values[0], lower[0] < value || value === 0, upper[0] > value], [value, true, true]);
    assert.ok(upper.at(-1) - lower.at(-1) > upper[0] - lower[0]);
  }
});

test('after a history without times, the limit gets a time only when two samples have shown the interval', () => {
  for (const stamped of [true, false]) {
    const store = storeOf({ limit: 40 });
    const answer = (step, past) =>
      store.answer({ marks, now: 0, past, observation: { value: 50 - step, time: START + step * HOUR, stamped } });
    const history = steps(50, (step) => 100 - step);
    const first = answer(0, readSeries(history, 'history'));
    assert.deepEqual([first.reaches, first.trustedSteps], [null, 0]);
    assert.equal(answer(1).reaches, START + 10 * HOUR);
  }
});

test('a rise that begins after a long calm is soon carried on, and so is the calm when it ends', () => {
  const level = (step) => 0.3 * Math.min(60, Math.max(0, step - 400));
  const forecasts = stream(noisy(level, 490, 0.06));
  below(
    error(forecasts[425], (step) => level(426 + step)),
    1.5,
  );
  below(
    error(forecasts[489], () => 18),
    0.5,
  );
});

test('summer time: a cycle that follows the clocks moves with them, and one that follows the sun does not', () => {
  for (const [time, shift] of [
    [Date.UTC(2026, 2, 29, 1), 1],
    [Date.UTC(2026, 9, 25, 1), -1],
  ]) {
    const here = {
      clockChanges: (from, to) => (from < time && time <= to ? [{ time, shiftMs: shift * HOUR, local: true }] : []),
    };
    const after = (hours, moved, settings) => {
      const truth = (step) => daily(step < 400 ? step : step + moved);
      const samples = noisy(truth, 400 + hours, 0.1).map((value, step) => ({
        value,
        timestamp: time + (step - 400) * HOUR,
      }));
      return error(stream(samples, settings).at(-1), (step) => truth(400 + hours + step));
    };
    for (const hours of [-6, 2, 30]) below(after(hours, shift, here), 0.2, `${hours} h after this zone's`);
    below(after(14, 0, here), 0.2, 'the sun');
    if (!clockChanges(time - HOUR, time + HOUR).some(({ local }) => local))
      below(after(14, shift), 0.2, "another zone's");
  }
});

test('the band holds about 80 % of outcomes, and under 1 % of ordinary values begin an incident', () => {
  for (const name of ['noise', 'random walk', 'room', 'solar', 'bursts']) {
    const values = seriesOf(name, 1200);
    const forecasts = stream(values, { horizon: 6 }).slice(0, -6);
    const held = forecasts
      .slice(100)
      .flatMap(({ lower, upper }, at) =>
        lower.map((low, step) => low <= values[at + 101 + step] && values[at + 101 + step] <= upper[step]),
      );
    below(Math.abs(mean(held) - 0.8), 0.06, name);
    // One incident is unusual for several samples.
    const begins = forecasts.map(({ unusual }, at) => unusual && !forecasts[at - 1].unusual);
    below(mean(begins), 0.01, name);
  }
});

test('any samples at any times give a whole, finite, ordered forecast', () => {
  const sample = fc.record({
    value: fc.integer({ min: 0, max: 9 }),
    wait: fc.constantFrom(1, 1, 1, 1, 0, 0.3, 3, -2, 80, 1e5),
  });
  const sound = (samples, unit, horizon) => {
    let timestamp = START;
    const timed = samples.map(({ value, wait }) => ({ value: value * unit, timestamp: (timestamp += wait * HOUR) }));
    for (const { values, lower, upper } of [...stream(timed, { horizon }), atOnce(timed, { horizon })]) {
      assert.equal(values.length, horizon);
      assert.ok(
        values.every(
          (value, step) => lower[step] <= value && value <= upper[step] && upper[step] - lower[step] < Infinity,
        ),
      );
      assert.ok(unit < 0 || lower.every((low) => low >= 0));
    }
  };
  const samples = fc.array(sample, { minLength: 1, maxLength: 50, size: 'max' });
  fc.assert(fc.property(samples, fc.constantFrom(1, -1, 1e-12, 1e90), fc.constantFrom(1, 2, 15), sound), {
    seed: 1,
    numRuns: 60,
  });
});

test('topics share a bounded number of samples, silent ones included', () => {
  const store = storeOf();
  const past = readSeries(Array(60_000).fill(1), 'past');
  for (let topic = 0; topic < 300; topic++) store.answer({ marks: marksOf({ topic }), now: 0, past });
  const kept = [...store.topics.entries.values()].map(({ series }) => series.state.values.length);
  below(mean(kept) * kept.length, 5.6e6);
  assert.ok(Math.min(...kept) > 14_000);
});
