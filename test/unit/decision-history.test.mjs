import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decisionsCsv } from '#src/chart/csv';
import { DecisionHistory } from '#src/fleet/decision-history';

test('a decision is kept with its time and readings, and exports as CSV', () => {
  const history = new DecisionHistory();
  const msg = { timestamp: 1000, forecast: { value: 91 }, decision: { readings: { cpu: 72, latency: NaN } } };
  history.add(msg, { from: 1, to: 2, reason: '=rising' }, 5000);
  history.add({}, { from: 2, to: 0, reason: 'stop' }, 9000);
  assert.deepEqual(decisionsCsv(history.latest(9).reverse()).slice(1).split('\r\n'), [
    'time,from,to,reason,dryRun,run,reading cpu,reading forecast',
    `1970-01-01T00:00:01.000Z,1,2,"'=rising",false,,72,91`,
    '1970-01-01T00:00:09.000Z,2,0,stop,false,,,',
  ]);
});

test('the history is bounded, and a dry run that repeats itself is recorded once', () => {
  const history = new DecisionHistory();
  for (let to = 1; to <= 10_050; to++) history.add({}, { from: 0, to, reason: '' }, to);
  for (const to of [3, 3, 4]) history.add({}, { from: 1, to, reason: '', dryRun: true }, 0);
  assert.equal(history.count, 10_000);
  assert.deepEqual(
    history.latest(3).map(({ to }) => to),
    [4, 3, 10_050],
  );
});

test('a saved history with a field missing is refused', async () => {
  await assert.rejects(DecisionHistory.restore({ version: 1, entries: [{ time: 1, from: 1, to: 2 }] }));
});
