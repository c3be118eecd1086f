import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Scoreboard } from '#src/lab/scoreboard';

function rowsOf(messages, options) {
  const board = new Scoreboard({ band: 10, skip: 0, reference: {}, ...options });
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
  });
});
