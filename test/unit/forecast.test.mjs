import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { age } from '#src/forecast/aging';
import { autoArima, fixedArima } from '#src/forecast/auto-arima';
import { emptyHistory, record } from '#src/forecast/history';
import { predict } from '#src/forecast/model';
import { forecastSeasonal } from '#src/forecast/threads/seasonal';

const fixture = (name) => JSON.parse(readFileSync(new URL(`../fixtures/${name}.json`, import.meta.url), 'utf8')).cases;
const gap = (ours, theirs) => Math.max(...theirs.map((value, step) => Math.abs(value - ours[step])));
const auto = (values) => predict(autoArima(Float64Array.from(values)), Float64Array.from(values), 15);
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
    // A seasonal drift is estimated before the fit, where R estimates it within.
    const allowed = season && drift ? 0.2 : 0.1;
    assert.ok(gap(ours.values, forecast) < allowed && gap(ours.upper, upper80) < 0.3, `(${order})(${seasonalOrder})`);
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
  const history = emptyHistory();
  for (const step of [0, 1, 2, 3, 4, 7]) record(history, step, step * 10_000, true, 100);
  assert.deepEqual(history.values, [0, 1, 2, 3, 4, 5, 6, 7]);
  record(history, 9, 9e6, true, 100);
  assert.deepEqual(history.values, [9]);
});

test("aging gives the paper's 20.28125", () => {
  const aged = [18, 23, 20, 21, 23, 21, 22, 19].reduce((level, value) => age(level, value, 0.5, 'zero'), undefined);
  assert.equal(aged, 20.28125);
});
