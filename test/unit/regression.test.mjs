import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseOrder } from '#src/forecast/arima/method';
import { regressionArima } from '#src/forecast/arima/regression';
import { heatDemand } from '#support/sensors';

const HORIZON = 24;
const errorOf = (values, outcomes) =>
  values.reduce((sum, value, step) => sum + Math.abs(value - outcomes[step]), 0) / values.length;

function forecast(demand, columns, order = 'auto', rest = {}) {
  const regressors = Object.entries(columns).map(([name, values]) => ({ name, values: Float64Array.from(values) }));
  const method = { horizon: HORIZON, order: parseOrder(order), drift: false, ...rest };
  return regressionArima(Float64Array.from(demand.slice(0, -HORIZON)), regressors, method).prediction;
}

test('with any order, a regressor gets its true coefficient and removes most of the error', () => {
  for (const [seed, order] of ['auto', '1,0,0', '2,1,1', '0,0,0', '0,1,1', '5,0,5'].entries()) {
    const { demand, outdoor } = heatDemand(400, seed);
    const [known, unknown] = [{ outdoor }, {}].map((columns) => forecast(demand, columns, order));
    assert.ok(Math.abs(known.coefficients.outdoor + 2) < 0.05, `${order}: ${known.coefficients.outdoor}`);
    const outcomes = demand.slice(-HORIZON);
    assert.ok(errorOf(known.values, outcomes) < errorOf(unknown.values, outcomes) / 4, order);
  }
});

test('a long series, a season, and regressors that are constant, repeated or in other units do no harm', () => {
  const { demand, outdoor } = heatDemand(9000, 1);
  const season = { p: 0, d: 1, q: 1, period: 24 };
  const cases = [
    [{ outdoor }, '1,0,0'],
    [{ outdoor }, '1,0,0', { season }],
    [{ outdoor, constant: outdoor.map(() => 0.1) }, '1,0,0'],
    [{ outdoor, kelvin: outdoor.map((value) => value + 273.15) }, '1,0,0'],
    [{ outdoor: outdoor.map((value) => 1e12 + 1e9 * value) }, '1,0,0'],
  ];
  for (const [at, [columns, order, rest]] of cases.entries()) {
    const error = errorOf(forecast(demand, columns, order, rest).values, demand.slice(-HORIZON));
    assert.ok(error < 0.8, `case ${at}: ${error}`);
  }
});

test('regressors never make a forecast that is not finite, or less sure than it is without them', () => {
  const rows = fc.array(fc.tuple(fc.integer({ min: 0, max: 5 }), fc.nat(3), fc.nat(1)), {
    minLength: HORIZON + 8,
    maxLength: 90,
    size: 'max',
  });
  const isSound = (table, order, unit) => {
    const [demand, a, b] = [0, 1, 2].map((column) => table.map((row) => unit * row[column]));
    const [known, unknown] = [{ a, b }, {}].map((columns) => forecast(demand, columns, order));
    assert.ok([...known.lower, ...known.upper].every(Number.isFinite));
    assert.ok(known.upper[0] - known.lower[0] <= unknown.upper[0] - unknown.lower[0]);
  };
  const orders = fc.constantFrom('auto', '2,1,1', '0,2,0', '3,0,3');
  fc.assert(fc.property(rows, orders, fc.constantFrom(1, 1e-9, 1e50), isSound), { seed: 1, numRuns: 60 });
});
