// The consumer's small pure parts: claims on parts, the result of a call, delays and a stream's position.
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { test } from 'node:test';
import fc from 'fast-check';
import { trackDeliveries } from '#nodes/amqp/consumer-hooks';
import { watchDeploys } from '#nodes/kit/deploys';
import { focusState, freshState, restoreState } from '#src/amqp/consumer/state';
import { StreamPosition } from '#src/amqp/consumer/stream-position';
import { Claim } from '#src/amqp/flow/claim';
import { decideByResult } from '#src/amqp/flow/result';
import { deliveryState, settle } from '#src/amqp/flow/settlement';
import { DeliveryTracker } from '#src/amqp/flow/tracker';
import { ACK, REDELIVER, retryDelay } from '#src/work/decision';
import { declarations } from '#support/pack';

// A date that names no zone must not be read in the local one.
process.env.TZ = 'America/New_York';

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
    const send = (msg, type, at) => (tracker.sent(msg, { id: `node${at}`, type }, []), msg);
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

test('a result that a wire sends during a deploy, when its ack node is missing, is not taken for done', (t) => {
  const [events, hooks, decisions] = [new EventEmitter(), {}, []];
  const nodes = {
    call: Object.assign(new EventEmitter(), { id: 'call', type: 'http request', wires: [['ack']] }),
    ack: Object.assign(new EventEmitter(), { id: 'ack', type: 'headroom-ack', wires: [] }),
  };
  const add = (name, hook) => (hooks[name.split('.')[0]] = hook);
  watchDeploys({ events });
  t.after(trackDeliveries({ events, hooks: { add, remove() {} }, nodes: { getNode: (id) => nodes[id] } }));
  const msg = { amqp: { token: new Claim(({ action }) => decisions.push(action)).token } };
  const send = (node, ...ids) => hooks.onSend(ids.map((id) => ({ msg, source: { node }, destination: { id } })));

  send({ id: 'consumer' }, 'ack', 'call');
  settle(msg, ACK, 'ack');
  events.emit('flows:stopping');
  nodes.ack.emit('close');
  delete nodes.ack;
  send(nodes.call, 'ack');
  assert.deepEqual(decisions, []);
  events.emit('flows:started');
  assert.deepEqual(decisions, ['redeliver']);
});

test('a publisher can tell a delivery that is unacked from one that will come again, and one that is gone', () => {
  const [open, returned, acked] = [1, 2, 3].map(() => ({ amqp: { token: new Claim(() => 1).token } }));
  settle(returned, REDELIVER);
  settle(acked, ACK);
  assert.deepEqual([open, returned, acked, {}].map(deliveryState), ['unacked', 'returned', 'gone', 'gone']);
  settle(open, ACK);
});

test('a result is read from msg.error and msg.statusCode', () => {
  const now = Date.parse('2026-01-01T00:00:00Z');
  const cases = [
    [{}, 'ack'],
    [{ statusCode: '204' }, 'ack'],
    [{ statusCode: 404 }, 'park'],
    [{ statusCode: 302 }, 'error'],
    [{ statusCode: 303 }, 'ack'],
    [{ statusCode: 408 }, 'error'],
    [{ statusCode: 401, headers: { 'x-ratelimit-remaining': '0' } }, 'unauthorized'],
    [{ statusCode: 403, headers: { 'x-ratelimit-remaining': '9', 'x-ratelimit-reset': '30' } }, 'error'],
    [{ statusCode: 403, payload: { message: 'You have exceeded a secondary rate limit' } }, 'throttled'],
    ...[
      { 'retry-after': '120' },
      { 'retry-after': 'Thu, 01 Jan 2026 00:02:00 GMT' },
      { 'retry-after': 'Thursday, 01-Jan-26 00:02:00 GMT' },
      { 'retry-after': 'Thu Jan  1 00:02:00 2026' },
      { 'retry-after': 'Thu, 01 Jan 2026 05:02:00 GMT', date: 'Thu, 01 Jan 2026 05:00:00 GMT' },
      { 'retry-after-ms': '120000' },
      { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': now / 1000 + 120 },
      { 'x-rate-limit-remaining': '0', 'x-rate-limit-reset': now + 120_000 },
      { 'ratelimit-remaining': '0', 'ratelimit-reset': '120' },
      { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '1m60s', 'x-ratelimit-reset-requests': '1h' },
      { 'vendor-ratelimit-requests-remaining': '0', 'vendor-ratelimit-requests-reset': '2026-01-01T00:02:00Z' },
      { ratelimit: 'limit=100, remaining=0, reset=120' },
      { ratelimit: '"hour";r=5;t=900, "minute";r=0;t=120' },
    ].flatMap((headers) => [403, 429].map((statusCode) => [{ statusCode, headers }, 'throttled', 120])),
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
    const { action, failure, retryAfter } = decideByResult(msg, { delay: 1 }, () => now);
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

test('a stream keeps its place on another node of its cluster, and not on another cluster', () => {
  const stream = { start: 'next', startedAt: 0, next: 157, pending: [] };
  const subject = JSON.stringify(['/', 'log']);
  const saved = { ...freshState(), version: 1, subject: JSON.stringify(['rabbit@a', '/', 'log']), stream };
  const state = restoreState(saved);
  for (const name of ['rabbit@b', 'rabbit@a']) {
    focusState(state, subject, ['a:5672', 'b:5672', name]);
    assert.deepEqual(state.stream, stream);
  }
  focusState(state, subject, ['c:5672', 'rabbit@c']);
  assert.equal(state.stream, undefined);
});

test('over any restarts, a stream gives each offset until it is settled, and never after', () => {
  const visit = fc.array(fc.boolean(), { maxLength: 12 });
  const property = fc.property(fc.array(visit, { maxLength: 8 }), (visits) => {
    let state = freshState();
    const settled = new Set();
    for (const settles of [...visits, Array(120).fill(true)]) {
      const position = new StreamPosition(state, 'first', 0);
      const from = position.consumerArguments['x-stream-offset'].value ?? 0;
      for (const [step, settle] of settles.entries()) {
        assert.equal(position.received(from + step), !settled.has(from + step));
        if (settle) position.settled(from + step) ?? settled.add(from + step);
      }
      position.record();
      state = restoreState(JSON.parse(JSON.stringify(state)));
    }
    assert.equal(settled.size, Math.max(...settled) + 1);
  });
  fc.assert(property, seeded);
});

test('whenever its state is saved before a crash, a stream gives every unsettled offset again', () => {
  const step = fc.constantFrom('receive', 'receive', 'settle oldest', 'settle newest', 'record', 'save', 'crash');
  const property = fc.property(fc.array(step, { minLength: 40, maxLength: 80 }), (steps) => {
    const settled = new Set();
    let saved = JSON.stringify(freshState());
    let state, position, offset, inWork;
    for (const step of ['crash', ...steps]) {
      if (step === 'crash') {
        state = restoreState(JSON.parse(saved));
        position = new StreamPosition(state, 'first', 0);
        offset = position.consumerArguments['x-stream-offset'].value ?? 0;
        inWork = [];
        for (let skipped = 0; skipped < offset; skipped++) assert.ok(settled.has(skipped), `${skipped} is lost`);
      } else if (step === 'receive') {
        if (position.received(offset)) inWork.push(offset);
        else assert.ok(settled.has(offset), `${offset} is lost`);
        offset++;
      } else if (step === 'record') position.record();
      else if (step === 'save') saved = JSON.stringify(state);
      else if (inWork.length) {
        const done = step === 'settle oldest' ? inWork.shift() : inWork.pop();
        position.settled(done);
        settled.add(done);
      }
    }
  });
  fc.assert(property, seeded);
});
