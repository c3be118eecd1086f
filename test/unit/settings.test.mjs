import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseSettings } from '#nodes/kit/parse';
import { choice, flag, list, number, object, only, text } from '#nodes/kit/settings';
import { readNumber } from '#src/values';

const settings = {
  mode: choice({ label: 'Mode', choices: { near: 'Near', far: 'Far' }, default: 'near' }),
  min: number({ label: 'Min', default: 1, integer: true }),
  max: number({ label: 'Max', default: 10, min: 'min' }),
  wait: number({ label: 'Wait', unit: 's' }),
  on: flag({ label: 'On', default: true }),
  hosts: list({ label: 'Hosts' }),
  extra: object({ label: 'Extra' }),
  ...only(
    { mode: ['far'] },
    { url: text({ label: 'URL', required: true, format: { pattern: 'amqp:.*', name: 'an AMQP URL' } }) },
  ),
};
const problems = (raw) => Object.values(parseSettings(settings, raw).problems);

test('absent and empty settings take their defaults', () => {
  const values = { mode: 'near', min: 1, max: 10, wait: undefined, on: true, hosts: [], extra: {}, url: '' };
  assert.deepEqual(parseSettings(settings, {}), { values, problems: {} });
  assert.deepEqual(parseSettings(settings, { mode: '', min: ' ', max: null, hosts: '', extra: '' }).values, values);
});

test('text from a form or a variable becomes the typed value', () => {
  const { values } = parseSettings(settings, {
    min: ' 0 ',
    max: '2.5e1',
    on: 'False',
    hosts: 'a, b\nc',
    extra: '{"a":1}',
  });
  assert.deepEqual(
    [values.min, values.max, values.on, values.hosts, values.extra],
    [0, 25, false, ['a', 'b', 'c'], { a: 1 }],
  );
});

test('a problem names the setting and the cause', () => {
  assert.deepEqual(problems({ min: 20 }), ['Max must be at least Min (20), but is 10']);
  assert.deepEqual(problems({ min: 1.5 }), ['Min must be a whole number, but is 1.5']);
  assert.deepEqual(problems({ max: '1,5' }), ['Max must be a number such as 1500 or 2.5, but is "1,5"']);
  assert.deepEqual(problems({ max: '${MAX}' }), ['Max refers to ${MAX}, which is not set']);
  assert.deepEqual(problems({ wait: 3e6 }), ['Wait must be at most 2000000, but is 3000000']);
  assert.deepEqual(problems({ mode: 'toString' }), ['Mode must be one of near, far, but is "toString"']);
});

test('a setting is checked only where it applies, and its text is never repeated', () => {
  assert.deepEqual(problems({ url: 'http://user:secret@host' }), []);
  assert.deepEqual(problems({ mode: 'far' }), ['URL is required']);
  assert.deepEqual(problems({ mode: 'far', url: 'http://user:secret@host' }), ['URL must be an AMQP URL']);
});

test('any JSON gives each setting either a value or a problem', () => {
  const raw = fc.record(Object.fromEntries(Object.keys(settings).map((key) => [key, fc.jsonValue()])));
  fc.assert(
    fc.property(raw, (raw) => {
      const { values, problems } = parseSettings(settings, raw);
      for (const key of Object.keys(settings)) assert.notEqual(key in values, key in problems);
      assert.ok('max' in problems || Number.isFinite(values.max));
    }),
    { seed: 1 },
  );
});

test('a measurement is a number or its spelling, never the clock or a blank', () => {
  assert.equal(readNumber('63.2'), 63.2);
  for (const bad of [null, undefined, '', ' ', NaN, Infinity, 'high', '0x10', true, [], [1], {}]) {
    assert.throws(() => readNumber(bad), /must be a number/);
  }
  assert.throws(() => readNumber(Date.now()), /timestamp/);
});
