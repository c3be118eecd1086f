import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { age } from '#src/forecast/aging';
import { autoArima, fixedArima } from '#src/forecast/arima/auto-arima';
import { predict } from '#src/forecast/arima/model';
import { emptySeries, record, seed } from '#src/forecast/arima/series';
import { stableArima } from '#src/forecast/arima/stable';
import { readSeries } from '#src/messages/series';
import { seriesOf } from '#support/sensors';

const fixture = (name) => JSON.parse(readFileSync(new URL(`../fixtures/${name}.json`, import.meta.url), 'utf8')).cases;
const gap = (ours, theirs) => Math.max(...theirs.map((value, step) => Math.abs(value - ours[step])));
const auto = (values) => predict(autoArima(Float64Array.from(values)), Float64Array.from(values), 15);
const forecastSeasonal = (values, order, season, drift, horizon) =>
  stableArima(values, { order, season, drift, horizon }).prediction;
const orderOf = ([p, d, q]) => ({ p, d, q });

test("at least 98 % of series are within 0.1 of R's auto.arima, bounds included", () => {
  const cases = fixture('auto-arima-reference');
  const far = cases.filter(({ series, forecast, upper80 }) => {
    const { values, upper } = auto(series);
    return !(gap(values, forecast) <= 0.1 && gap(upper, upper80) <= 0.3);
  });
  assert.ok(far.length <= 0.02 * cases.length, far.map(({ id }) => id).join());
});

test("orders that a user enters match R's Arima, seasonal or not", () => {
  for (const { series, order, seasonalOrder, season, drift, forecast, upper80 } of fixture('fixed-order-reference')) {
    const values = Float64Array.from(series);
    const ours = season
      ? forecastSeasonal(values, orderOf(order), { ...orderOf(seasonalOrder), period: season }, drift, 30)
      : predict(fixedArima(values, orderOf(order), drift), values, 30);
    assert.ok(gap(ours.values, forecast) < 0.1 && gap(ours.upper, upper80) < 0.3, `(${order})(${seasonalOrder})`);
  }
});

test('constant, straight and exactly seasonal series are continued exactly', () => {
  assert.ok(gap(auto(Array(8).fill(42)).upper, Array(15).fill(42)) < 1e-9);
  const line = (from, length) => Array.from({ length }, (_, step) => 1e9 + 3 * (from + step));
  assert.ok(gap(auto(line(0, 8)).values, line(8, 15)) < 1e-3);
  const cycle = Float64Array.from({ length: 9000 }, (_, step) => step % 6);
  const { values } = forecastSeasonal(cycle, undefined, { p: 0, d: 1, q: 1, period: 6 }, false, 7);
  assert.deepEqual(values, [0, 1, 2, 3, 4, 5, 0]);
});

test('any series gives finite, ordered bounds, in any unit', () => {
  const series = fc.array(fc.integer({ min: 0, max: 100 }), { minLength: 2, maxLength: 60 });
  const sound = (values, unit) => {
    const ours = auto(values.map((value) => value * unit));
    return ours.values.every(
      (value, h) => Number.isFinite(ours.upper[h]) && ours.lower[h] <= value && value <= ours.upper[h],
    );
  };
  fc.assert(fc.property(series, fc.constantFrom(1e-9, 1, -1, 1e10), sound), { seed: 1, numRuns: 300 });
});

test('a gap in regular samples is filled on a line, and a long one starts the series again', () => {
  const history = emptySeries();
  for (const step of [0, 1, 2, 3, 4, 7]) record(history, { value: step, time: step * 10_000, stamped: true }, 100);
  assert.deepEqual(history.values, [0, 1, 2, 3, 4, 5, 6, 7]);
  record(history, { value: 9, time: 9e6, stamped: true }, 100);
  assert.deepEqual(history.values, [9]);
});

test('a past with gaps or times is put on even steps, and the next sample bridges a gap at its end', () => {
  const after = (past, observation) => {
    const series = emptySeries();
    seed(series, readSeries(past, 'past'), 100);
    record(series, observation, 100);
    return series.values;
  };
  assert.deepEqual(after([null, 1, null, 3, null], { value: 5, time: 0, stamped: false }), [1, 2, 3, 4, 5]);
  const timed = [4, 1, 2, 2, 5].map((value) => ({ timestamp: value * 60_000, value }));
  assert.deepEqual(after(timed, { value: 7, time: 420_000, stamped: true }), [1, 2, 3, 4, 5, 6, 7]);
});

test('no seasonal fit explodes, on a day of hours or of five minutes', () => {
  const cases = [
    ...Array.from({ length: 12 }, (_, seed) => ({ seed, period: 24, seasonal: [seed % 2, 1, 1] })),
    ...Array.from({ length: 12 }, (_, seed) => ({ seed, period: 288, seasonal: [0, 1, seed ? 0 : 1] })),
  ];
  for (const { seed, period, seasonal } of cases) {
    const all = seriesOf('room', 4 * period + 100, { seed, day: period }).map((value) => Math.round(value * 10) / 10);
    const past = Float64Array.from(all.slice(0, -period));
    const { values } = forecastSeasonal(past, undefined, { ...orderOf(seasonal), period }, false, period);
    assert.ok(gap(values, all.slice(-period)) < 5, `seed ${seed}, season ${period}`);
  }
});

test('a fit that runs away is replaced by a stable one, which is named', () => {
  const series = Float64Array.from(seriesOf('noise', 50));
  const runaway = { model: { lags: [], ar: Float64Array.of(0.5), ma: Float64Array.of(), mean: Infinity } };
  const { fit, prediction } = stableArima(series, { horizon: 15, drift: false }, runaway);
  assert.notEqual(fit, runaway);
  assert.ok(gap(prediction.values, Array(15).fill(20)) < 2);

  const orders = fc.tuple(fc.nat(4), fc.nat(2), fc.nat(4)).map(orderOf);
  const short = fc.array(fc.integer({ min: 0, max: 3 }), { minLength: 12, maxLength: 20 });
  const bounded = (values, order) => {
    const ours = stableArima(Float64Array.from(values), { horizon: 15, drift: false, order }).prediction;
    assert.ok(ours.values.every((value) => Math.abs(value) < 1e4));
    assert.ok(ours.fallback || ours.order.d === order.d);
  };
  fc.assert(fc.property(short, orders, bounded), { seed: 1, numRuns: 200 });
});

test("aging gives the paper's 20.28125", () => {
  const aged = [18, 23, 20, 21, 23, 21, 22, 19].reduce((level, value) => age(level, value, 0.5, 'zero'), undefined);
  assert.equal(aged, 20.28125);
});
