import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { readingsOf } from '#src/messages/readings';
import { readSeries } from '#src/messages/series';
import { parseTime, timeOf, TopicClocks } from '#src/messages/time';

const NOW = Date.UTC(2026, 5, 1);
const read = (payload, rest) => readingsOf({ payload, ...rest }, payload, 'msg.payload', NOW);

test('a time from 1990 to 2099 is the same in every form', () => {
  const times = fc.integer({ min: Date.UTC(1990, 0, 2), max: Date.UTC(2099, 11, 31) });
  const sameInEveryForm = (time) => {
    const numbers = [time / 1000, time, time * 1000, time * 1e6, BigInt(time) * 1_000_000n];
    const dates = [new Date(time), new Date(time).toISOString()];
    for (const form of [...numbers, ...numbers.map(String), ...dates])
      assert.equal(parseTime(form), time, String(form));
  };
  fc.assert(fc.property(times, sameInEveryForm), { seed: 1, numRuns: 500 });
  assert.equal(parseTime(runInNewContext(`new Date(${NOW})`)), NOW);
  assert.equal(parseTime('2026-06-01T02:00:00.000000000+02:00'), NOW);
});

test("a simulation's clock is in milliseconds, whether it starts at 0 or runs ten times too fast", () => {
  for (const time of [0, 5000, 86_400_000, -1000, 10 * NOW]) assert.equal(timeOf({ timestamp: time }, NOW), time);
  assert.equal(timeOf({}, NOW), NOW);
});

test('a clock that counts milliseconds from 0 stays in milliseconds, one by one and in an array of any order', () => {
  const waits = fc.array(fc.integer({ min: 1, max: 3 * 86_400_000 }), { minLength: 60, maxLength: 60 });
  const staysInMilliseconds = (all) => {
    let uptime = 0;
    const times = all.map((wait) => (uptime += wait));
    const clocks = new TopicClocks();
    for (const timestamp of times) {
      assert.equal(clocks.timeOf({ topic: 'uptime', timestamp }, 0), timestamp);
      assert.equal(clocks.timeOf({ topic: 'seconds', timestamp: NOW / 1000 }, 0), NOW);
    }
    const rows = times.map((timestamp) => ({ timestamp, value: 1 }));
    for (const past of [rows, rows.toReversed()]) assert.deepEqual([...readSeries(past, 'past').times], times);
  };
  fc.assert(fc.property(waits, staysInMilliseconds), { seed: 1, numRuns: 100 });
});

test('a device that starts in 1970 and then learns the date is read in seconds', () => {
  const clocks = new TopicClocks();
  const times = [5, 65, NOW / 1000].map((timestamp) => clocks.timeOf({ timestamp }, 0));
  assert.deepEqual(times, [5, 65, NOW]);
});

test('what is no time is refused by name', () => {
  for (const timestamp of ['noon', '', '2026-13-45', true, {}, [], NaN, 1e30, new Date(NaN)]) {
    assert.throws(() => timeOf({ timestamp }, NOW), /^Error: msg.timestamp must be a Unix time or an ISO date/);
  }
});

test('each numeric field of an object is a series, and its time field is their time', () => {
  const payload = { Time: NOW / 1000, temperature: 21.5, humidity: '40', on: true, name: 'a', co2: 'unavailable' };
  assert.deepEqual(read({ ...payload, energy: { power: 7 }, updated: NOW }, { topic: 'room' }), [
    { topic: 'room/temperature', path: ['temperature'], value: 21.5, time: NOW },
    { topic: 'room/humidity', path: ['humidity'], value: 40, time: NOW },
    { topic: 'room/energy/power', path: ['energy', 'power'], value: 7, time: NOW },
  ]);
  assert.deepEqual(read({ a: 1, time: NOW }, { timestamp: 5 }), [{ topic: 'a', path: ['a'], value: 1, time: 5 }]);
  assert.deepEqual(read('3', { topic: 7 }), [{ topic: '7', path: [], value: 3, time: undefined }]);
});

test('"unavailable" is a gap, and other input with no number is refused', () => {
  for (const payload of ['unavailable', 'Unknown', { a: 'unavailable' }]) assert.deepEqual(read(payload), []);
  for (const payload of ['warm', null, {}, { on: true }, Buffer.from('12')]) {
    assert.throws(() => read(payload), /msg.payload must be a number/);
  }
  assert.throws(() => read({ ...Array(201).fill(1) }), /over 200 numbers/);
  assert.deepEqual([...readSeries([1, 'unavailable', '', 'offline', '2'], 'past').values], [1, NaN, NaN, NaN, 2]);
});
