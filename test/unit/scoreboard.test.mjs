import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Scoreboard } from '#src/lab/scoreboard';

const usual = { band: 10, skip: 0, reference: {} };
const noSetup = () => ({});

function rowsOf(messages, options) {
  const board = new Scoreboard({ ...usual, ...options }, noSetup);
  messages.forEach((msg, step) => board.add(msg, step * 10_000));
  return board.rows();
}

test("a controller's run is scored, beside the paper's value", () => {
  const messages = [60, 130, 100, 100].map((payload) => ({ payload, setpoint: 100, run: 'A' }));
  const [row] = rowsOf(messages, { reference: { A: { rmse: 7 } } });
  assert.deepEqual(row, {
    run: 'A',
    samples: 4,
    rmse: 25,
    'paper rmse': 7,
    deviation: 28.72281,
    overshoot: 30,
    settling: 20,
    unsettled: 0,
    mark: 'unfinished',
  });
  assert.equal(rowsOf(messages, { skip: 1, limit: 1 })[0].rmse, 30);
});

test("a fleet's run is scored", () => {
  const sample = (payload, ready, booting, offered, served) => ({
    payload,
    fleet: { ready, booting, requests: { offered, served, latency: 50 } },
  });
  const [row] = rowsOf([
    sample(50, 1, 0, 5, 5),
    sample(100, 1, 0, 15, 10),
    sample(75, 2, 0, 15, 15),
    sample(75, 2, 0, 15, 15),
  ]);
  assert.deepEqual(row, {
    ...{ run: 'run', samples: 4, saturation: 10, response: 50, lost: 50, energy: 40 },
    ...{ instanceSeconds: 50, lostDemand: 14.28571, cost: 3.428571, actions: 1 },
    ...{ instanceHours: 0.01388889, mark: 'unfinished' },
  });
});

const played = (run, load, ready, { complete = true } = {}) =>
  [0, 1, 2].map((at) => ({
    run,
    load,
    payload: 50 / ready,
    fleet: { ready },
    reset: at === 0,
    complete: complete && at === 2,
  }));

test('the best of the finished runs on each load is marked', () => {
  const rows = rowsOf([
    ...[played('A', 'day', 2), played('B', 'day', 3), played('C', 'day', 1, { complete: false })].flat(),
    ...[played('D', 'week', 5), played('E', 'week', 4), played('F', 'year', 1)].flat(),
  ]);
  assert.deepEqual(
    rows.map(({ mark }) => mark),
    ['best', '', 'unfinished', '', 'best', ''],
  );
});

test('runs are ranked together only if their costs were computed in the same way', async () => {
  const marksAfter = async (change, edit = () => {}) => {
    const play = (board, ...runs) => runs.flat().forEach((msg, at) => board.add(msg, at * 1000));
    const first = new Scoreboard({ ...usual, shortfallCost: 20 }, noSetup);
    play(first, played('A', 'a.csv · day', 2), played('B', 'a.csv · day', 3));
    const saved = JSON.parse(JSON.stringify(first.state()));
    saved.entries.forEach(edit);
    const second = await Scoreboard.restore(saved, { ...usual, shortfallCost: 20, ...change }, noSetup);
    play(second, played('C', 'copy.csv · day', 4), played('D', 'copy.csv · day', 1));
    return second.rows().flatMap(({ run, mark }) => (mark === 'best' ? [run] : []));
  };
  assert.deepEqual(await marksAfter({ saturation: 50 }), ['D']);
  assert.deepEqual(await marksAfter({ shortfallCost: 2 }), ['A', 'D']);
  assert.deepEqual(await marksAfter({ skip: 1 }), ['A', 'D']);
  assert.deepEqual(await marksAfter({}, ({ score }) => delete score.method), ['A', 'D']);
});

test("columns have their units, and the one that ranks comes first, followed by the paper's", () => {
  const columnsOf = (msg) => {
    const board = new Scoreboard({ ...usual, reference: { run: { overshoot: 1 } } }, noSetup);
    board.add({ payload: 1, setpoint: 2, ...msg }, 0);
    return board
      .layoutOf(board.rows())
      .columns.slice(0, 2)
      .map(({ key, unit }) => [key, unit]);
  };
  assert.deepEqual(columnsOf({ consumer: {} }), [
    ['rmse', 'msg/s'],
    ['overshoot', '%'],
  ]);
  assert.deepEqual(columnsOf({}), [
    ['rmse', ''],
    ['overshoot', '%'],
  ]);
});

test('a warm-up is not scored', () => {
  const [first, ...others] = played('A', 'day', 2);
  const [row] = rowsOf([{ ...first, warmup: true, fleet: { ready: 90 } }, ...others]);
  assert.deepEqual([row.samples, row.instanceSeconds], [2, 20]);
});

test('an open run goes on after a restart, and a finished one keeps its figures under other options', async () => {
  const board = new Scoreboard(usual, noSetup);
  played('done', 'day', 1).forEach((msg, at) => board.add(msg, at * 1000));
  board.add({ run: 'open', payload: 97, setpoint: 100 }, 0);
  const saved = JSON.parse(JSON.stringify(board.state()));

  const restored = await Scoreboard.restore(saved, { ...usual, saturation: 1 }, noSetup);
  restored.add({ run: 'open', payload: 104, setpoint: 100 }, 1000);
  const [done, open] = restored.rows();
  assert.deepEqual(done, board.rows()[0]);
  assert.deepEqual([open.samples, open.rmse], [2, 3.535534]);

  delete saved.entries[1].score.totals.mean;
  await assert.rejects(Scoreboard.restore(saved, usual, noSetup), /lacks mean/);
});
