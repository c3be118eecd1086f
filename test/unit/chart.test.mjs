import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { History } from '#src/chart/history';
import { pointsOf } from '#src/chart/points';
import { rowsOf } from '#src/chart/rows';

function chart(messages, limit = 100) {
  const history = new History();
  for (const msg of messages) history.add(msg, msg.timestamp, pointsOf(msg, msg.timestamp), limit);
  return history;
}
const counting = (length, more) => Array.from({ length }, (_, at) => ({ payload: at, timestamp: at, ...more }));

test('a line stays within its limit and in order of time, whatever arrives', () => {
  const message = fc.record({ payload: fc.integer(), timestamp: fc.nat(50), run: fc.constantFrom('', 'a') });
  fc.assert(
    fc.property(fc.array(message, { maxLength: 200, size: 'max' }), (messages) => {
      const history = chart(messages, 10);
      for (const { name } of history.index().runs) {
        const [{ times, values }] = history.run(name).series;
        assert.ok(times.length <= 10 && values.length === times.length);
        assert.deepEqual(
          times,
          times.toSorted((a, b) => a - b),
        );
      }
    }),
    { seed: 1 },
  );
});

test('a loop keeps its latest points, and a named run keeps its whole span', () => {
  const [latest] = chart(counting(10_000)).run('').series;
  assert.ok(latest.values[0] >= 9900 && latest.values.at(-1) === 9999);
  const [whole] = chart(counting(10_000, { run: 'a' })).run('a').series;
  assert.ok(whole.values[0] === 0 && whole.values.at(-1) > 9800 && whole.values.length > 50);
});

test('a run that comes again replaces itself', () => {
  const run = [...counting(3, { run: 'a' }), { payload: 9, timestamp: 9, run: 'a', complete: true }];
  assert.deepEqual(chart([...run, { payload: 5, timestamp: 20, run: 'a' }]).run('a').series[0].values, [5]);
});

test('a forecast stands at the time it is for, and breaks during warm-up', () => {
  const at = (timestamp, value) => ({
    payload: 1,
    timestamp,
    forecast: value && { value, timestamp: timestamp + 100 },
  });
  const { series } = chart([at(0, null), at(10, 5), at(20, null), at(30, null), at(40, 6)]).run('');
  const { times, values } = series.find(({ role }) => role === 'forecast');
  assert.deepEqual(
    [times, values],
    [
      [110, 111, 140],
      [5, null, 6],
    ],
  );
});

test('runs, lines and tables are bounded', () => {
  assert.equal(chart(counting(80).map((msg) => ({ ...msg, run: msg.payload }))).index().runs.length, 50);
  assert.throws(() => chart(counting(41).map((msg) => ({ ...msg, topic: `t${msg.payload}` }))), /at most 40 lines/);
  assert.throws(() => new History().setTable(Array(501).fill({})), /at most 500 rows/);
  assert.throws(() => new History().setTable([1]), /array of objects/);
});

test('rows keep readings that share a millisecond', () => {
  const rows = rowsOf([chart([1, 2].map((payload) => ({ payload, timestamp: 5 }))).run('')]);
  assert.deepEqual(
    rows.map((row) => row.payload),
    [1, 2],
  );
});
