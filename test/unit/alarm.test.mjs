// When alarms are raised and cleared, and what an operator can do with them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { MAX_HISTORY } from '#src/alarm/alarm-list';
import { limitsByTopic } from '#src/alarm/limits';
import { MAX_TOPICS } from '#src/forecast/topics';
import { Plant, START } from '#support/alarms';
import { randomOf, seriesOf, wave } from '#support/sensors';

const repeat = (value, count) => Array(count).fill(value);
const over = (count, valueAt) => Array.from({ length: count }, (_, step) => valueAt(step));
const LIMITS_ONLY = { unusual: false, stuck: false, silent: false };
const states = (plant) => plant.list.rows().map(({ kind, state }) => `${kind} ${state}`);

test('the first sample over a limit raises an alarm with a whole sentence', () => {
  const plant = new Plant({ high: -15 }).play([-9.5], { topic: 'freezer-2' });
  const time = START + 60_000;
  assert.deepEqual(plant.events, [
    {
      topic: 'freezer-2',
      event: 'raised',
      kind: 'high',
      since: time,
      time,
      text: 'freezer-2 is at -9.5, above its limit of -15.',
      value: -9.5,
      limit: -15,
    },
  ]);
  assert.match(new Plant({ high: 100 }).play([100.00412]).events[0].text, /at 100\.004, above its limit of 100\./);
  assert.match(new Plant({ low: 5e7 }).play([41919016.2]).events[0].text, /at 41919016, below/);
});

const NOISES = {
  white: ({ normal }) => normal,
  correlated:
    ({ normal }, level = 0) =>
    () =>
      (level = 0.8 * level + 0.6 * normal()),
  compressor:
    ({ normal }) =>
    (step) =>
      4 * ((step / 37.3) % 1) - 2 + 0.1 * normal(),
};

for (const [name, noiseOf] of Object.entries(NOISES)) {
  test(`a drift over a limit and back, with ${name} noise, is one alarm`, () => {
    const counts = over(40, (seed) => {
      const [noise, sign] = [noiseOf(randomOf(seed)), seed % 2 ? 1 : -1];
      const drift = (step) => 20 * Math.max(0, 1 - Math.abs(step - 900) / 600);
      const values = over(2000, (step) => sign * (drift(step) + noise(step)));
      const limit = sign > 0 ? { high: 10 } : { low: -10 };
      const plant = new Plant({ ...limit, ...LIMITS_ONLY });
      // The sensor has been running for a day.
      plant.play(over(1440, (step) => sign * noise(step + 2290))).play(values);
      return plant.take().length;
    });
    assert.deepEqual(counts, repeat(2, 40));
  });
}

test('a value that stays at its limit is one alarm, whether the sensor is noisy or coarse, fast or slow', () => {
  for (const seconds of [0.001, 60, 3600]) {
    for (let seed = 0; seed < 10; seed++) {
      const { normal } = randomOf(seed);
      const noisy = over(800, (step) => (step < 50 ? 29 : 30) + (step < 50 ? 0.3 : 0.5) * normal());
      const coarse = over(1500, (step) => Math.round(28 + step / 300 + 0.15 * normal()));
      for (const values of [noisy, coarse]) {
        assert.deepEqual(new Plant({ high: 30, ...LIMITS_ONLY }).play(values, { seconds }).take(), ['high raised']);
      }
    }
  }
});

test('a daily cycle that passes its limit is one alarm each day', () => {
  const { normal } = randomOf(1);
  const days = over(24 * 10, (step) => 10 * wave(step - 2, 24) + 0.2 * normal());
  const events = new Plant({ high: 1, ...LIMITS_ONLY }).play(days, { seconds: 3600 }).take();
  assert.deepEqual(
    events,
    over(20, (index) => (index % 2 ? 'high cleared' : 'high raised')),
  );
});

test('a slow drift is one unusual alarm', () => {
  for (let seed = 0; seed < 10; seed++) {
    const drift = seriesOf('noise', 600, { seed }).map((value, step) => value + step / 30);
    assert.deepEqual(new Plant().play(drift, { seconds: 3600 }).take(), ['unusual raised']);
  }
});

test('an outage or a wrong date in the first day does not end the learning', () => {
  for (let seed = 0; seed < 5; seed++) {
    const room = seriesOf('room', 288 * 3, { day: 288, seed });
    const paused = new Plant({ silent: false }).play(room.slice(0, 60), { seconds: 300 }).wait(3 * 86_400);
    const misdated = new Plant({ silent: false });
    misdated.monitor.observe('sensor', { time: 5000, value: 20 }, 0);
    for (const plant of [paused, misdated]) assert.deepEqual(plant.play(room.slice(60), { seconds: 300 }).take(), []);
  }
});

test("a counter's unusual alarm says what was expected", () => {
  const meter = seriesOf('noise', 1500).map((value, step) => 1000 + 10 * step + value + 200 * Math.max(0, step - 1490));
  const { kind, value, expected } = new Plant().play(meter, { seconds: 300 }).events.at(-1);
  assert.equal(kind, 'unusual');
  assert.ok(Math.abs(value - expected - 200) < 20, `${value} against ${expected}`);
});

test('a device that stops is one silent alarm, and a field that stops alone has its own', () => {
  const named = (plant) => plant.events.splice(0).map(({ topic, event }) => `${topic} ${event}`);
  const all = repeat({ a: 1, b: 2, c: 3 }, 20);
  const plant = new Plant().playFields('plug', all).wait(400);
  assert.equal(plant.events[0].text, 'plug has sent no value for 7 min, which is longer than expected.');
  assert.deepEqual(named(plant.restart().wait(9000)), ['plug raised']);
  assert.deepEqual(named(plant.playFields('plug', [{ a: 1 }, ...all])), ['plug cleared']);
  assert.deepEqual(named(plant.playFields('plug', repeat({ a: 1, b: 2 }, 20))), ['plug/c raised']);
  plant.monitor.forget('plug', plant.clock);
  assert.deepEqual([named(plant), states(plant), plant.monitor.topicCount], [['plug/c cleared'], [], 0]);
});

test('a device that goes on with only a slow field is not raised again at each of its messages', () => {
  const plant = new Plant().playFields('plug', repeat({ power: 1 }, 20), { seconds: 10 });
  plant.playFields('plug', repeat({ energy: 1 }, 6), { seconds: 300 });
  assert.deepEqual(
    plant.events.map(({ topic, event }) => `${topic} ${event}`),
    ['plug raised', 'plug cleared', 'plug/power raised'],
  );
});

test('a door that reports each change is not silent at night, but is after some days', () => {
  const { uniform } = randomOf(1);
  const plant = new Plant();
  for (let day = 0; day < 5; day++) {
    for (let use = 0; use < 25; use++) plant.play([1], { seconds: 3600 * uniform() }).play([0], { seconds: 10 });
    plant.wait(10 * 3600);
  }
  assert.deepEqual(plant.take(), []);
  assert.deepEqual(plant.wait(3 * 86_400).take(), ['silent raised']);
});

test('a lasting jump over a limit is one alarm in all, and one wild sample is only unusual', () => {
  const calm = seriesOf('noise', 600);
  const plant = new Plant({ high: 30 }).play(calm).play(calm.map((value) => value + 40));
  assert.deepEqual(plant.take(), ['high raised']);
  const excursion = new Plant({ high: 30 }).play([...calm, ...repeat(60, 12), ...calm]);
  assert.deepEqual(excursion.take(), ['high raised', 'high cleared']);
  assert.deepEqual(new Plant({ high: 30 }).play([...calm, 85, ...calm]).take(), ['unusual raised', 'unusual cleared']);
});

test('a switch clears at its other value, and a value that settles just inside its limit clears in the end', () => {
  const door = new Plant({ high: 0.5, delay: 0, ...LIMITS_ONLY }).play(over(200, (step) => (step + 1) % 2));
  assert.equal(door.take().length, 200);

  const noise = seriesOf('noise', 300);
  const plant = new Plant({ high: 30, ...LIMITS_ONLY }).play(noise).play(repeat(35, 5));
  assert.deepEqual(plant.play(noise.map((value) => value + 6.5)).take(), ['high raised', 'high cleared']);
});

test('a deadband and a delay that are set are kept exactly', () => {
  const plant = new Plant({ high: 30, deadband: 2, delay: 120, ...LIMITS_ONLY });
  assert.deepEqual(plant.play([20, 31, 31, 29, 31, 31]).take(), []);
  assert.deepEqual(plant.play([31]).take(), ['high raised']);
  assert.deepEqual(plant.play([...repeat(28.1, 500), 28, 28]).take(), []);
  assert.deepEqual(plant.play([28]).take(), ['high cleared']);
});

test('a sensor that reports only a change raises after the delay, live, in a replay and over a restart', () => {
  const settings = { high: 0.5, delay: 300, ...LIMITS_ONLY };
  const live = new Plant(settings).play([0, 1]);
  assert.deepEqual(live.wait(299).take(), []);
  assert.deepEqual(live.wait(2).take(), ['high raised']);
  assert.deepEqual(new Plant(settings).play([0, 1]).restart().wait(301).take(), ['high raised']);

  const replay = new Plant(settings);
  for (const [minute, value] of [0, 1, 0, 0].entries()) replay.monitor.observe('', { time: minute * 6e5, value }, 0);
  assert.deepEqual(replay.take(), ['high raised', 'high cleared']);
});

test('silence is learned from the spacing; one outage teaches nothing, and a nightly pause is learned', () => {
  const plant = new Plant({ unusual: false }).play(seriesOf('noise', 100));
  assert.deepEqual(plant.wait(280).take(), []);
  assert.match(plant.wait(40).events[0].text, /^sensor has sent no value for 5 min.*Its last value was \d/);
  assert.equal(plant.events[0].since, START + 100 * 60_000);
  const night = () => plant.wait(40_000).play(seriesOf('noise', 700)).take();
  assert.deepEqual(night(), ['silent raised', 'silent cleared']);
  assert.deepEqual(night(), ['silent raised', 'silent cleared']);
  assert.deepEqual(night(), []);
});

test('old timestamps, their gaps and the time of a restart are not silence', () => {
  const plant = new Plant({ silentAfter: 10, unusual: false });
  for (const day of [1, 2, 30]) plant.monitor.observe('', { time: day * 864e5, value: day }, 0);
  assert.deepEqual(plant.wait(9).restart({ seconds: 9999 }).wait(9).take(), []);
  assert.deepEqual(plant.wait(2).take(), ['silent raised']);
});

test('a frozen value is stuck, but a solar panel at night, a full battery and a resting meter are not', () => {
  const room = seriesOf('room', 900, { day: 288 });
  const plant = new Plant().play([...room, ...repeat(room.at(-1), 400)], { seconds: 300 });
  assert.deepEqual(plant.take(), ['stuck raised']);
  assert.deepEqual(
    plant
      .restart({ crash: true })
      .play([room.at(-1)])
      .take(),
    [],
  );
  assert.deepEqual(plant.play([21]).take(), ['stuck cleared']);

  const solar = seriesOf('solar', 288 * 14, { day: 288 });
  const battery = over(288 * 14, (step) => Math.min(100, Math.round(85 + 40 * wave(step + 144, 288))));
  let total = 1e6;
  for (const values of [solar, battery, solar.map((watts) => (total += watts))]) {
    assert.deepEqual(new Plant({ unusual: false }).play(values, { seconds: 300 }).take(), []);
  }
});

/** A forecast that goes on from each value by `slope` for each minute. */
const sloping = (plant, slopeAt) => (value, index) => {
  const values = over(30, (step) => value + slopeAt(index) * (step + 1));
  const [lower, upper] = [-0.1, 0.1].map((edge) => values.map((each) => each + edge));
  return { path: { values, lower, upper, value: values.at(-1), interval: 60, timestamp: plant.clock.time + 18e5 } };
};

test('a forecast that crosses a limit is one alarm, which the limit alarm ends', () => {
  const plant = new Plant({ low: 10, ...LIMITS_ONLY });
  const { normal } = randomOf(1);
  const forecastInfoOf = sloping(plant, () => -0.5 + 0.1 * normal());
  plant.play(
    over(180, (step) => 90 - step / 2),
    { forecastInfoOf },
  );
  assert.match(
    plant.events[0].text,
    /^sensor is at [\d.]+, and is forecast to reach its limit of 10 in about \d+ min\.$/,
  );
  assert.deepEqual(plant.take(), ['predicted raised', 'low raised', 'predicted cleared']);
});

test('a predicted alarm clears when the forecast turns away', () => {
  const plant = new Plant({ high: 30, ...LIMITS_ONLY });
  plant.play(repeat(25, 100), { forecastInfoOf: sloping(plant, (index) => (index < 10 ? 1 : 0)) });
  assert.deepEqual(plant.take(), ['predicted raised', 'predicted cleared']);
});

test("the forecast node's own limit gives a predicted alarm, which says when the limit was reached", () => {
  const plant = new Plant(LIMITS_ONLY);
  const forecastInfoOf = (value) => ({ limit: 0, reaches: value > 0 ? plant.clock.time + value * 60_000 : undefined });
  plant.play(
    over(50, (step) => 20 - step),
    { forecastInfoOf },
  );
  assert.match(plant.events[0].text, /at 20, and is forecast to reach its limit of 0 in about 20 min/);
  assert.match(plant.events[1].text, /has reached its limit of 0 as forecast/);
  assert.equal(plant.events.length, 2);
});

test('limits differ by topic: its own entry first, then the patterns, then the common limits', () => {
  const limitsOf = limitsByTopic(
    { high: 30, low: 5, stuck: true },
    { '+/humidity': { high: 70 }, 'cold/#': { high: '-15', low: null }, 'cold/humidity': { stuck: false } },
  );
  assert.deepEqual(limitsOf('hall/humidity'), { high: 70, low: 5, stuck: true });
  assert.deepEqual(limitsOf('cold/a/b'), { high: -15, low: undefined, stuck: true });
  assert.deepEqual(limitsOf('cold/humidity'), { high: 30, low: 5, stuck: false });
  for (const topic of ['a/b/humidity', 'constructor', '']) assert.equal(limitsOf(topic).high, 30);

  const refusals = [
    [5, /must be an object/],
    [{ hihg: 1 }, /may have high, low.*but has "hihg"/],
    [{ high: 'hot' }, /high must be a number/],
    [{ delay: -1 }, /delay must be at least 0/],
    [{ stuck: 'no' }, /stuck must be true or false/],
    [{ high: 1 }, /low \(5\) must be below high \(1\)/],
  ];
  for (const [entry, error] of refusals) assert.throws(() => limitsByTopic({ low: 5 }, { room: entry }), error);
});

test('an alarm leaves the list when it has both cleared and been acknowledged, in either order', () => {
  const plant = new Plant({ high: 1, delay: 0, deadband: 0, ...LIMITS_ONLY });
  const acknowledge = () => plant.list.acknowledge({}, plant.clock);
  assert.deepEqual(states(plant.play([2, 0])), ['high cleared']);
  acknowledge();
  assert.deepEqual(states(plant), []);
  plant.play([2]);
  acknowledge();
  acknowledge();
  assert.deepEqual(states(plant), ['high acknowledged']);
  assert.deepEqual(states(plant.play([0])), []);
  const events = ['raised', 'cleared', 'acknowledged', 'raised', 'acknowledged', 'cleared'];
  assert.deepEqual(
    plant.take(),
    events.map((event) => `high ${event}`),
  );
});

test('a shelved alarm sends nothing, and returns when its time is up, also over a restart', () => {
  const plant = new Plant({ high: 1, delay: 0, deadband: 0, ...LIMITS_ONLY }).play([2]);
  plant.list.shelve({ topic: 'sensor' }, 3600, plant.clock);
  assert.deepEqual(plant.play([0, 2, 0, 2]).restart({ seconds: 3000 }).wait(359).take(), [
    'high raised',
    'high shelved',
  ]);
  assert.deepEqual(plant.wait(1).take(), ['high cleared', 'high raised']);

  plant.list.shelve({ kind: 'high' }, 3600, plant.clock);
  assert.deepEqual(plant.play([0]).wait(3600).take(), ['high shelved', 'high cleared']);
  assert.deepEqual(states(plant), []);
  assert.throws(() => plant.list.shelve({}, 60, plant.clock), /no such alarm/);
});

test('whatever happens, raised and cleared alternate, the list follows them, and a restart sends nothing', () => {
  const topic = fc.constantFrom('a', 'b');
  const step = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({ topic, values: fc.array(fc.integer({ min: -3, max: 3 }), { maxLength: 30 }) }),
    },
    fc.record({ seconds: fc.integer({ min: 1, max: 2000 }) }),
    fc.record({ topic, command: fc.constantFrom('acknowledge', 'shelve', 'forget') }),
    fc.record({ crash: fc.boolean() }),
  );
  const check = (steps) => {
    const plant = new Plant({ high: 1, low: -1 });
    const last = new Map();
    for (const { topic, values, seconds, command, crash } of steps) {
      if (values) plant.play(values, { topic });
      else if (seconds) plant.wait(seconds);
      else if (command === 'acknowledge') plant.list.acknowledge({ topic }, plant.clock);
      else if (command === 'forget') plant.monitor.forget(topic, plant.clock);
      else if (command && plant.list.has(topic)) plant.list.shelve({ topic }, 600, plant.clock);
      else if (!command) {
        const before = [plant.list.rows(), plant.list.history()];
        plant.restart({ crash }).wait(0);
        assert.deepEqual([plant.list.rows(), plant.list.history(), plant.events], [...before, []]);
      }
      for (const { topic, kind, event, text } of plant.events.splice(0)) {
        const before = last.get(topic + kind) ?? 'cleared';
        assert.doesNotMatch(text, /undefined|NaN/);
        if (event === 'raised') assert.notEqual(before, 'raised');
        if (event === 'cleared') assert.notEqual(before, 'cleared');
        if (event === 'raised' || event === 'cleared' || (event === 'shelved' && before === 'raised')) {
          last.set(topic + kind, event);
        }
      }
      const listed = plant.list.rows().filter(({ state }) => state.endsWith('acknowledged'));
      assert.deepEqual(
        listed.map(({ topic, kind }) => topic + kind).sort(),
        [...last.keys()].filter((key) => last.get(key) === 'raised').sort(),
      );
    }
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: 'max' }), check), { seed: 1, numRuns: 150 });
});

test('the history and the topics are bounded, and a stale topic gives up its place', () => {
  const door = new Plant({ high: 0.5, delay: 0 }).play(over(3 * MAX_HISTORY, (step) => step % 2));
  assert.equal(door.list.history().length, MAX_HISTORY);

  const plant = new Plant({ unusual: false });
  for (let topic = 0; topic < MAX_TOPICS; topic++) plant.monitor.observe(`t${topic}`, { time: 0, value: 1 }, 0);
  assert.throws(() => plant.play([1]), /Too many topics: 10000/);
  assert.equal(plant.wait(3601).play([1]).monitor.topicCount, 1);
});
