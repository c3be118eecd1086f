import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { OperatorLimits, restoreTemporaryLimits } from '#src/fleet/operator-limits';
import { Timetable } from '#src/fleet/timetable';

const HOUR = 3_600_000;
const minAt = (timetable, time, lead) => timetable.limitsAt(Date.parse(time), lead).min;
/** The limits in each hour of the week that begins on Monday 5 January 2026. */
const weekOf = (text) => {
  const timetable = new Timetable(text, 'UTC');
  return Array.from({ length: 168 }, (_, hour) => timetable.limitsAt(Date.UTC(2026, 0, 5, hour)));
};

test('a rule means the same however it is written', () => {
  const expected = Array.from({ length: 168 }, (_, hour) => ({
    min: hour < 120 && hour % 24 >= 8 && hour % 24 < 18 ? 5 : undefined,
    max: undefined,
  }));
  for (const text of [
    'weekdays 8 to 18, at least 5',
    'Mon-Fri 08:00-18:00 min 5',
    ' monday to friday from 8am – 6pm: minimum=5 instances\r\n\r\n',
    'at least 5 on Mon, Tue, Wed, Thurs and Fridays 8.00-18.00',
    'mon-wed 8-18 min 5; thu-fri 8-12 min 5\nthu-fri 12-18 min 5',
  ]) {
    assert.deepEqual(weekOf(text), expected, text);
  }
});

test('hours past midnight belong to the day before, and of overlapping rules the narrowest holds', () => {
  const week = weekOf('Sun 22-2 min 3\nat least 1, at most 9\nSat-Mon max 4');
  assert.deepEqual(
    [165, 166, 1, 2, 23].map((hour) => week[hour].min),
    [1, 3, 3, 1, 1],
  );
  assert.deepEqual(
    [23, 24, 119, 120].map((hour) => week[hour].max),
    [4, 9, 9, 4],
  );
});

test("a timetable follows its zone's clocks through both changes of summer time", () => {
  const office = new Timetable('weekdays 8 to 18, at least 5', 'Europe/Berlin');
  for (const start of ['2026-03-27T07:00Z', '2026-03-30T06:00Z', '2026-10-23T06:00Z', '2026-10-26T07:00Z']) {
    const around = [-1, 0, 10 * HOUR - 1, 10 * HOUR].map((ms) => office.limitsAt(Date.parse(start) + ms).min);
    assert.deepEqual(around, [undefined, 5, 5, undefined], start);
  }
  const night = new Timetable('Sun 1-4 min 2', 'America/New_York');
  const hoursOn = (day) =>
    Array.from({ length: 24 }, (_, hour) => night.limitsAt(Date.parse(day) + hour * HOUR).min).filter(Boolean).length;
  assert.deepEqual(['2026-03-01', '2026-03-08', '2026-11-01'].map(hoursOn), [3, 2, 4]);
});

test('a minimum begins one boot early, and ends on time', () => {
  const timetable = new Timetable('8-18 min 5', 'UTC');
  const minimums = ['07:57', '07:58', '17:59', '18:00'].map((time) => minAt(timetable, `2026-01-05T${time}Z`, 120));
  assert.deepEqual(minimums, [undefined, 5, 5, undefined]);
});

test('what cannot be read is refused with its cause', () => {
  for (const [text, cause] of [
    ['weekdays 8 to 18', /no "at least"/],
    ['weekdays min 2.5', /whole number/],
    ['weekdys min 2', /"weekdys" is no day/],
    ['8 min 2', /"8" is no day and no range/],
    ['8-12 14-18 min 2', /"14-18" is no day/],
    ['8-25 min 2', /24 hours/],
    ['8-8 min 2', /ends when it begins/],
    ['min 5 max 2', /above its maximum/],
  ]) {
    assert.throws(() => new Timetable(text, ''), cause);
  }
  assert.throws(() => new Timetable('min 1', 'Berlin'), /Time zone must be a name such as/);
});

test("a message's limit prevails over the timetable until it expires or is lifted", () => {
  const limits = new OperatorLimits(new Timetable('at least 5', 'UTC'), 60);
  limits.take({ max: '2' }, 0);
  assert.deepEqual(
    [limits.at(59_999, 0), limits.at(60_000, 0)],
    [
      { min: 2, max: 2 },
      { min: 5, max: undefined },
    ],
  );
  limits.take({ min: 7, until: '1970-01-01T02:00Z' }, 0);
  assert.deepEqual(limits.at(0, 0), { min: 7, max: undefined });
  assert.deepEqual([limits.at(2 * HOUR - 1, 0).min, limits.at(2 * HOUR, 0).min], [7, 5]);
  limits.take({ min: null }, 0);
  assert.equal(limits.at(0, 0).min, 5);
});

test('any message is taken whole or refused by name, and what is kept can be restored', () => {
  const value = fc.oneof(fc.nat(9), fc.constantFrom(undefined, null, -1, 1.5, '3', 'many', [], NaN));
  const message = fc.record({
    min: value,
    max: value,
    until: fc.constantFrom(undefined, 5, 2000, 'soon', new Date(9000)),
  });
  const check = (messages) => {
    const limits = new OperatorLimits(undefined, 60);
    for (const msg of messages) {
      const before = JSON.stringify(limits.temporary);
      try {
        limits.take(msg, 1000);
      } catch (error) {
        assert.match(error.message, /^msg\.(min|max|until) must/);
        assert.equal(JSON.stringify(limits.temporary), before);
      }
      const { min = 0, max = Infinity } = limits.at(1000, 0);
      assert.ok(min <= max);
      const restored = restoreTemporaryLimits(JSON.parse(JSON.stringify(limits.temporary)));
      assert.deepEqual(new OperatorLimits(undefined, 60, restored).at(1000, 0), limits.at(1000, 0));
    }
  };
  fc.assert(fc.property(fc.array(message), check), { seed: 1 });
});
