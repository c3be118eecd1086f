// The consumer's small pure parts: claims on parts, the result of a call, delays, the breaker and a stream's position.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Breaker } from '#src/amqp/consumer/breaker';
import { Claim } from '#src/amqp/consumer/claim';
import { ACK, decideByResult } from '#src/amqp/consumer/disposition';
import { retryDelay } from '#src/amqp/consumer/retries';
import { deliveryState, settle } from '#src/amqp/consumer/settlement';
import { freshState, restoreState } from '#src/amqp/consumer/state';
import { StreamPosition } from '#src/amqp/consumer/stream-position';
import { DeliveryTracker } from '#src/amqp/consumer/tracker';
import { declarations } from '#support/pack';

const seeded = { seed: 1, numRuns: 200 };
const sum = (values) => values.reduce((total, value) => total + value, 0);

test('through any splits, joins and renumbering, a delivery is acked by the last message that carries some of it', () => {
  const stage = fc.tuple(
    fc.constantFrom('split', 'join', 'batch', 'rewrite', 'delete'),
    fc.integer({ min: 1, max: 3 }),
  );
  const property = fc.property(fc.array(stage, { maxLength: 5 }), fc.infiniteStream(fc.nat()), (stages, choices) => {
    const tracker = new DeliveryTracker();
    const acked = new Set();
    let ids = 0;
    const send = (msg, type, at) => (tracker.sent(msg, { id: `node${at}`, type }), msg);
    const inGroups = (messages, size) =>
      Array.from({ length: Math.ceil(messages.length / size) }, (_, at) => messages.slice(at * size, (at + 1) * size));
    const numbered = (group, id = ++ids) =>
      group.map((msg, index) => ({ ...msg, parts: { id, index, count: group.length } }));
    const stageOf = {
      split: (all, size, at) =>
        all.flatMap((msg) => numbered(Array(size).fill(msg))).map((msg) => send(msg, 'split', at)),
      batch: (all, size, at) =>
        inGroups(all, size)
          .flatMap((group) => numbered(group))
          .map((msg) => send(msg, 'batch', at)),
      rewrite: (all, size, at) =>
        inGroups(all, size)
          .flatMap((group) => numbered(group))
          .map((msg) => send(msg, 'function', at)),
      delete: (all, _, at) => all.map((msg) => send({ ...msg, parts: undefined }, 'change', at)),
      join: (all, size, at) =>
        inGroups(all, size).map((group) => {
          const joined = send({ amqp: group.at(-1).amqp, of: group.flatMap(({ of }) => of) }, 'join', at);
          for (const msg of group) tracker.completed(msg, { id: `node${at}`, type: 'join' }, false);
          return joined;
        }),
    };

    const deliveries = [0, 1, 2].map((id) => ({
      of: [id],
      amqp: { token: new Claim(() => acked.add(id) && 1).token },
    }));
    const left = stages.reduce((messages, [name, size], at) => stageOf[name](messages, size, at), deliveries);
    while (left.length) {
      settle(left.splice(choices.next().value % left.length, 1)[0], ACK);
      for (const id of [0, 1, 2]) assert.equal(acked.has(id), !left.some(({ of }) => of.includes(id)));
    }
    assert.deepEqual(Claim.all(), []);
  });
  fc.assert(property, seeded);
});

test('a publisher can tell a delivery that is unacked from one that will come again, and one that is gone', () => {
  const [open, retried, acked] = [1, 2, 3].map(() => ({ amqp: { token: new Claim(() => 1).token } }));
  settle(retried, { action: 'requeue' });
  settle(acked, ACK);
  assert.deepEqual([open, retried, acked, {}].map(deliveryState), ['unacked', 'returned', 'gone', 'gone']);
  settle(open, ACK);
});

test('a result is read from msg.error and msg.statusCode', () => {
  const now = Date.parse('2026-01-01T00:00:00Z');
  const cases = [
    [{}, 'ack'],
    [{ statusCode: '204' }, 'ack'],
    [{ statusCode: 404 }, 'park'],
    [{ statusCode: 302 }, 'error'],
    [{ statusCode: 408 }, 'error'],
    [{ statusCode: 200, error: { message: 'thrown after the call' } }, 'error'],
    [{ statusCode: 'ETIMEDOUT' }, 'error'],
    [{ statusCode: 'ECONNREFUSED' }, 'unreachable'],
    [{ error: { message: 'RequestError: connect ECONNREFUSED' } }, 'unreachable'],
    [{ statusCode: 429, headers: { 'Retry-After': '7' } }, 'throttled', 7],
    [{ statusCode: 429, headers: { 'retry-after': 'soon' } }, 'throttled'],
    [{ statusCode: 503, headers: { 'retry-after': 'Thu, 01 Jan 2026 00:02:00 GMT' } }, 'unavailable', 120],
    [{ error: { message: 'RequestError', code: 'ECONNREFUSED' } }, 'unreachable'],
    [{ error: { message: 'RequestError: certificate has expired', code: 'CERT_HAS_EXPIRED' } }, 'unreachable'],
    [{ statusCode: 'DEPTH_ZERO_SELF_SIGNED_CERT' }, 'unreachable'],
    [{ statusCode: 'ERR_TLS_CERT_ALTNAME_INVALID' }, 'unreachable'],
  ];
  for (const [msg, expected, seconds] of cases) {
    const { action, failure, retryAfter } = decideByResult(msg, { delay: 1 }, now);
    assert.deepEqual([failure ?? action, retryAfter], [expected, seconds], JSON.stringify(msg));
  }
});

test('the default attempts span at least half an hour', () => {
  const defaultOf = (type, name) => declarations.find((node) => node.type === type).settings[name].default;
  const [attempts, delay] = [defaultOf('headroom-consumer', 'attempts'), defaultOf('headroom-ack', 'delay')];
  const delays = Array.from({ length: attempts - 1 }, (_, at) => retryDelay(at + 1, delay));
  assert.ok(sum(delays) >= 1800);
  assert.deepEqual(delays.slice(0, 4), [1, 2, 4, 8]);
});

test('the breaker opens after five failures or half a second of 503, spaces its probes, and closes on a success', () => {
  const breaker = new Breaker();
  for (let call = 0; call < 400; call++) breaker.unavailable('HTTP 503', call);
  assert.equal(breaker.outage, undefined);
  breaker.unavailable('HTTP 503', 500);
  assert.equal(breaker.outage, 'HTTP 503');

  breaker.succeeded();
  for (let call = 0; call < 4; call++) breaker.failed('HTTP 500', 0);
  assert.equal(breaker.wait(0), 0);
  breaker.failed('HTTP 500', 0);
  const waits = Array.from({ length: 7 }, () => [breaker.wait(0), breaker.probed(0)][0]);
  assert.deepEqual(waits, [250, 500, 1000, 2000, 4000, 8000, 8000]);
});

test('over any restarts, a stream gives each offset until it is settled, and never after', () => {
  const visit = fc.array(fc.boolean(), { maxLength: 12 });
  const property = fc.property(fc.array(visit, { maxLength: 8 }), (visits) => {
    let state = freshState('stream');
    const settled = new Set();
    for (const settles of [...visits, Array(120).fill(true)]) {
      const position = new StreamPosition(state, 'first', 0);
      const from = position.consumerArguments['x-stream-offset'].value ?? 0;
      for (const [step, settle] of settles.entries()) {
        const message = { properties: { headers: { 'x-stream-offset': from + step } } };
        assert.equal(position.received(message), !settled.has(from + step));
        if (settle) position.settled(message) ?? settled.add(from + step);
      }
      position.record();
      state = restoreState(JSON.parse(JSON.stringify(state)));
    }
    assert.equal(settled.size, Math.max(...settled) + 1);
  });
  fc.assert(property, seeded);
});
