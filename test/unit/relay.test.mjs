import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Relay } from '#src/control/relay';

/** Plays `[second, level]` inputs in simulated time until `end`, and returns what was sent as `[second, on]`. */
function play(options, inputs, end, deployAt = Infinity) {
  const settings = { minOn: 0, minOff: 0, ...options };
  const [sent, waiting] = [[], [...inputs]];
  let [relay, now] = [new Relay(settings, 0), 0];
  for (;;) {
    const inputAt = 1000 * (waiting[0]?.[0] ?? Infinity);
    now = Math.max(now, Math.min(inputAt, relay.dueAt('')));
    if (now > 1000 * end) return sent;
    if (now >= 1000 * deployAt) {
      [relay, deployAt] = [new Relay(settings, now, { state: relay.stateAt(now), continued: true }), Infinity];
    }
    const actions = now === inputAt ? relay.take('', { level: waiting.shift()[1] }, now) : relay.check(now);
    for (const { on } of actions) if (on !== undefined) sent.push([now / 1000, on]);
  }
}

const switchesIn = (sent) => sent.filter(([, on], at) => on !== sent[at - 1]?.[1]);
const timings = fc.record({
  cycle: fc.integer({ min: 1, max: 100 }),
  minOn: fc.nat(120),
  minOff: fc.nat(120),
  inputTimeout: fc.constant(1e6),
});

test('the share of the time that it is on is the level, whatever the minimum times are', () => {
  const holds = (options, level) => {
    const [[first], [off], [second]] = switchesIn(play(options, [[0, level]], 13_000));
    assert.ok(Math.abs((100 * (off - first)) / (second - first) - level) < 1e-6);
  };
  fc.assert(fc.property(timings, fc.integer({ min: 1, max: 99 }), holds), { seed: 1 });
  assert.deepEqual(switchesIn(play({ cycle: 60 }, [[0, 25]], 80)), [
    [0, true],
    [15, false],
    [60, true],
    [75, false],
  ]);
});

test('through any levels and a deploy, it keeps the minimum times and speaks in each cycle', () => {
  const level = fc.oneof(fc.constantFrom(0, 100), fc.integer({ min: -10, max: 110 }));
  const holds = (options, levels, deployAt) => {
    const sent = play(
      options,
      levels.map((each, at) => [7 * at, each]),
      1000,
      deployAt,
    );
    for (const [at, [second]] of sent.entries()) assert.ok((sent[at + 1]?.[0] ?? 1000) - second < options.cycle + 1e-6);
    const switches = switchesIn([[0, false], ...sent]).slice(1);
    for (const [at, [second, on]] of switches.slice(0, -1).entries()) {
      assert.ok(switches[at + 1][0] - second > (on ? options.minOn : options.minOff) - 1e-6);
    }
  };
  fc.assert(fc.property(timings, fc.array(level, { minLength: 1, maxLength: 100, size: 'max' }), fc.nat(700), holds), {
    seed: 1,
  });
});

test('0 and 100 count at once, and it goes off when its input stops', () => {
  const inputs = [
    [0, 100],
    [1, 0],
    [2, 100],
  ];
  assert.deepEqual(switchesIn(play({ cycle: 600 }, inputs, 5000)), [
    [0, true],
    [1, false],
    [2, true],
    [37, false],
  ]);
  assert.deepEqual(switchesIn(play({ cycle: 10 }, [[0, 100]], 5000)), [
    [0, true],
    [45, false],
  ]);
});

test('after a restart it is off, and stays so for Min off time', () => {
  const options = { cycle: 60, minOn: 0, minOff: 30 };
  const before = new Relay(options, 0);
  before.take('pump', { level: 100 }, 0);
  const relay = new Relay(options, 0, { state: before.stateAt(0), continued: false });
  assert.equal(relay.take('pump', { level: 100 }, 1000)[0].on, false);
  assert.equal(relay.dueAt('pump'), 30_000);
});

test('it waits for as long as the sender says that a level holds', () => {
  const relay = new Relay({ cycle: 10, minOn: 0, minOff: 0 }, 0);
  relay.take('', { level: 100, validFor: 600 }, 0);
  assert.deepEqual([relay.check(604_000)[0].on, relay.check(605_000)[0].on], [true, false]);
});
