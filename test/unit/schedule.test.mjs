import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Schedule } from '#src/lab/schedule';

const base = {
  setpoints: [10, 20],
  samples: 2,
  runs: [],
  repeat: false,
  ahead: false,
  initial: undefined,
  scale: false,
};

/** Plays a schedule to its end against a plant, and returns what went on to the controller and back to the consumer. */
function play(options, rateAt = () => 1) {
  const schedule = new Schedule({ ...base, ...options });
  const [forwards, backs] = [[], []];
  let prefetch = 5;
  while (schedule.done < schedule.total) {
    const { forward = [], back } = schedule.take({ payload: rateAt(prefetch), timestamp: schedule.done });
    forwards.push(...forward);
    if (back) backs.push(back.payload);
    if (typeof back?.payload === 'number') prefetch = back.payload;
  }
  return { schedule, forwards, backs };
}

test('each run gets every setpoint for its samples, after a reset and before a mark', () => {
  const runs = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 4 });
  const setpoints = fc.array(fc.integer(), { minLength: 1, maxLength: 5 });
  const property = fc.property(runs, setpoints, fc.integer({ min: 1, max: 5 }), (runs, setpoints, samples) => {
    const { forwards, backs } = play({ runs, setpoints, samples, initial: 3 });
    for (const run of runs) {
      const [reset, ...stamped] = forwards.filter((msg) => msg.run === run);
      assert.deepEqual(reset, { reset: true, run, first: true });
      assert.deepEqual(
        stamped.filter((msg) => msg.first),
        [stamped[0]],
      );
      assert.deepEqual(
        stamped.map((msg) => msg.setpoint),
        setpoints.flatMap((value) => Array(samples).fill(value)),
      );
      assert.deepEqual(
        stamped.filter((msg) => msg.complete),
        [stamped.at(-1)],
      );
    }
    assert.deepEqual(backs, [...runs.map(() => 3), 'stop']);
  });
  fc.assert(property, { seed: 1 });
});

test('told ahead, the controller has a setpoint one sample before it is scored on it', () => {
  const { forwards } = play({ ahead: true });
  assert.deepEqual(
    forwards.map(({ setpoint, target }) => [setpoint, target]),
    [
      [10, 10],
      [20, 10],
      [20, 20],
      [20, 20],
    ],
  );
});

test('after its last run it holds the last setpoint, unless it repeats', () => {
  assert.deepEqual(play({}).schedule.take({ payload: 1 }).forward, [{ payload: 1, setpoint: 20 }]);
  const endless = new Schedule({ ...base, repeat: true, samples: 1 });
  assert.deepEqual(
    [1, 2, 3, 4, 5].map(() => endless.take({}).forward[0].setpoint),
    [10, 20, 10, 20, 10],
  );
});

test("scaling maps the thesis's range onto the measured one, and keeps lower setpoints above zero", () => {
  const { forwards } = play({ scale: true, samples: 1, setpoints: [6678, 21849, 3339] }, (prefetch) => 50 * prefetch);
  assert.deepEqual(
    forwards.map((msg) => Math.round(msg.setpoint)),
    [50, 500, 25],
  );
});

test('a plant that does not answer to the prefetch cannot be scaled to', () => {
  assert.throws(() => play({ scale: true }, () => 0), /cannot scale the setpoints: 0\/s at prefetch 1/);
});
