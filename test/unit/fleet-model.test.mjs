import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { FleetModel } from '#src/lab/fleet-model';
import { FleetScore } from '#src/lab/fleet-score';
import { WaitingLine } from '#src/lab/waiting-line';

const plant = { min: 0, max: 10, initial: 2, bootSeconds: 20, capacity: 1, noise: 0, seed: 1, metricDelay: 0 };
const near = (value, expected, within) => assert.ok(Math.abs(value - expected) <= within, `${value}, not ${expected}`);

test('two workers under three messages a second: a backlog of one a second, and all late from the 60th second', () => {
  const model = new FleetModel({ ...plant, workload: 'queue', requests: true });
  const score = new FleetScore();
  let sample;
  for (let second = 0; second <= 300; second += 10) {
    sample = model.step(second * 1000, second ? 3 : 0);
    score.add(model.actual);
  }
  assert.deepEqual(sample.fleet.queue, { backlog: 300, inProgress: 2, arrived: 3, finished: 2 });
  // Those of the last 30 s are not late yet.
  near(score.result().lostDemand, (100 * (300 - 60 - 30)) / 300, 1.5);
  near(score.result().cost, 20 * 0.7, 0.3);
});

test('an I/O-bound service holds requests at zero, is slow when overloaded, and then refuses the excess', () => {
  const model = new FleetModel({ ...plant, workload: 'io', initial: 0, capacity: 10, slots: 2, requests: true });
  assert.equal(model.step(0, 15).fleet.requests.waiting, 15);
  model.resize(1);
  for (let second = 10; second < 100; second += 10) model.step(second * 1000, 15);
  const { payload, fleet } = model.step(100_000, 15);
  assert.deepEqual([payload, fleet.requests.served], [5, 10]);
  near(fleet.requests.latency, 10_000, 1000);
});

test('a waiting line loses no job', () => {
  const steps = fc.array(fc.tuple(fc.nat(20), fc.nat(20)), { maxLength: 200 });
  const holds = (moves) => {
    const line = new WaitingLine(3, Infinity);
    for (const [time, [arriving, room]] of moves.entries()) line.advance(time, arriving, room);
    const { arrived, started, late } = line.totals;
    assert.equal(arrived, started + line.length);
    assert.ok(late <= arrived);
  };
  fc.assert(fc.property(steps, holds), { seed: 1 });
});
