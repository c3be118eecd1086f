import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Destinations } from '#src/amqp/flow/destinations';

function watch() {
  const state = { now: 0, told: [] };
  const engine = Object.fromEntries(
    ['suspend', 'resume', 'proceed'].map((verb) => [verb, () => state.told.push(verb)]),
  );
  const destinations = new Destinations(engine, { now: () => state.now }, (id) => id.endsWith(' out'));
  const report = (type, fill) => destinations.note({ status: { fill, source: { id: type, type } } });
  return { state, destinations, report };
}

test('the status of a failed call holds nothing up and repeats nothing, whichever comes first', () => {
  const { state, destinations, report } = watch();
  report('http request', 'red');
  destinations.workFailed();
  report('http request', 'red');
  report('http request', 'blue');
  assert.deepEqual([state.told, destinations.absent], [['suspend', 'proceed'], undefined]);
});

test('a node that answers is waited for until it has been silent for a minute', () => {
  const { state, destinations, report } = watch();
  report('mysql', 'red');
  state.now = 59_000;
  destinations.review();
  assert.equal(destinations.absent, 'the mysql node');
  state.now = 61_000;
  destinations.review();
  assert.deepEqual(state.told, ['suspend', 'resume']);
});

test('a node that ends a path is waited for until it is back', () => {
  const { state, destinations, report } = watch();
  report('http request', 'red');
  report('tcp out', 'red');
  destinations.workFailed();
  state.now = 86_400_000;
  destinations.review();
  assert.deepEqual([state.told, destinations.absent], [['suspend', 'suspend'], 'the tcp out node']);
  report('tcp out', 'green');
  assert.equal(state.told.at(-1), 'resume');
});

test('a node that no Status node watches any more is not waited for', () => {
  const { state, destinations, report } = watch();
  report('tcp out', 'red');
  report('mqtt out', 'red');
  destinations.keepOnly((id) => id === 'mqtt out');
  assert.deepEqual([state.told.at(-1), destinations.absent], ['suspend', 'the mqtt out node']);
  destinations.keepOnly(() => false);
  assert.deepEqual([state.told.at(-1), destinations.absent], ['resume', undefined]);
});

test('a publisher whose queue is full does not pause the consumer that would empty it', () => {
  const { state, report } = watch();
  assert.ok(report('headroom-publisher', 'red'));
  assert.deepEqual(state.told, []);
});
