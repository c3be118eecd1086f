// The work engine on a model queue and a virtual clock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decideByResult } from '#src/amqp/flow/result';
import { DoneKeySegments } from '#src/work/done-keys';
import { ATTEMPTS, combination, KEYS, Ledger, nameOf } from '#support/combinations';
import { ModelSource, startEngine, VirtualClock } from '#support/model-source';

const decide = (statusCode, headers, delay = 0.2) => decideByResult({ statusCode, headers }, { delay }, () => 0);

function world(count, options) {
  const clock = new VirtualClock();
  const source = new ModelSource(clock, options);
  for (let id = 0; id < count; id++) source.publish(id);
  return { clock, source };
}

test('in any combination every message ends done or parked, in order, within the prefetch and with few repeats', async () => {
  for (let seed = 1; seed <= 300; seed++) {
    const run = combination(seed, 40);
    const { clock, source } = world(40, { retriesInPlace: run.kind === 'stream' });
    const ledger = new Ledger(run);
    const doneKeys = new DoneKeySegments(86_400, clock);
    let { prefetch } = run;
    const keys = (id) => ({
      ...(run.ordered && { order: String(id % KEYS) }),
      ...(run.limited && { limit: String(id % 3) }),
      ...(run.unique && { unique: String(id) }),
    });
    const start = () =>
      startEngine(source, clock, {
        ...{ prefetch, ceiling: 10, attempts: ATTEMPTS, ordered: run.ordered, limitedByKey: run.limited, doneKeys },
        keysOf: (id) => (id % 5 ? keys(id) : Promise.resolve(keys(id))),
        work(id, finish, { concurrency }) {
          assert.ok(concurrency <= prefetch, nameOf(run));
          const decision = decide(ledger.answer(id));
          // The second wire cannot be known to lead to an ack node, so its failure comes after the ack.
          if (run.shape === 'two wires' && !run.ordered && !source.retriesInPlace) {
            finish({ action: 'ack' });
            finish(decision);
          } else clock.after(run.pick(0, 5, 200), () => finish(decision));
        },
      });
    let engine = start();
    const events = {
      async deploy() {
        void engine.close();
        await clock.advance(2100);
        engine = start();
      },
      cut: () => source.cut(),
      kill: () => void source.recall(),
      clock: () => (clock.skew -= 3_600_000),
      prefetch: () => engine.setPrefetch((prefetch = run.pick(1, 2, 20))),
      async edit() {
        source.refusesToStore = run.shape !== 'two wires';
        engine.suspend();
        await clock.advance(run.pick(0, 400));
        void engine.resume();
      },
    };
    for (const event of run.events) {
      await clock.advance(run.pick(30, 100, 700));
      source.refusesToStore = false;
      await events[event]();
    }
    source.refusesToStore = false;
    for (let second = 0; !source.isEmpty; second++) {
      assert.ok(second < 300, `the queue has stalled, in ${nameOf(run)}`);
      await clock.advance(1000);
    }
    ledger.check(source.parkedIds, run.events.length);
    void engine.close();
    await clock.advance(3000);
    assert.equal(clock.pending, 0, `a timer is left, in ${nameOf(run)}`);
  }
});

test('nothing is read ahead for healthy work, and the read-ahead for a failing key is bounded in bytes', async () => {
  const healthy = world(500);
  const slowly = (clock) => (_, finish) => clock.after(10, () => finish(decide(200)));
  startEngine(healthy.source, healthy.clock, {
    ordered: true,
    keysOf: () => ({ order: 'a' }),
    work: slowly(healthy.clock),
  });
  await healthy.clock.advance(10_000);
  assert.deepEqual([healthy.source.isEmpty, healthy.source.maxUnsettled], [true, 1]);

  const { clock, source } = world(500, { bytes: 2 ** 20 });
  const engine = startEngine(source, clock, {
    ordered: true,
    keysOf: () => ({ order: 'a' }),
    work: (_, finish) => finish(decide(500, {}, 60)),
  });
  await clock.advance(10_000);
  assert.deepEqual([source.maxUnsettled, engine.progress.isFull], [129, true]);
});

test('an open breaker lets only probes through, which reach the good messages behind a long run of bad ones', async () => {
  const { clock, source } = world(152);
  const calls = [];
  const work = (id, finish) => {
    calls.push({ id, at: clock.now() });
    finish(decide(id < 150 ? 500 : 200, {}, 600));
  };
  startEngine(source, clock, { work });
  await clock.advance(20_000);
  const gaps = calls.slice(5, 9).map(({ at }, index) => Math.round((at - calls[4 + index].at) / 10) * 10);
  assert.deepEqual(gaps, [250, 500, 1000, 2000]);
  assert.ok(calls.slice(0, 11).some(({ id }) => id >= 150));
});

test('an hour in which the service cannot be reached uses no attempt, and work resumes within 5 s', async () => {
  const { clock, source } = world(30);
  let [status, calls] = ['ECONNREFUSED', 0];
  startEngine(source, clock, { attempts: 1, prefetch: 5, work: (_, finish) => ++calls && finish(decide(status)) });
  await clock.advance(3_600_000);
  assert.ok(calls < 3600 / 4 + 20);
  status = 200;
  await clock.advance(4500);
  assert.deepEqual([source.isEmpty, source.parkedIds], [true, []]);
});

/** One call has succeeded, and then `count` messages meet a service that answers `service.status`. */
async function outage(status, count, { keys, prefetch = 1 } = {}) {
  const { clock, source } = world(1);
  const service = { status: 200, acceptedAt: [] };
  const engine = startEngine(source, clock, {
    ...(keys && { ordered: true, keysOf: (id) => ({ order: String(id % keys) }) }),
    prefetch,
    work(id, finish) {
      const answer = id === 'healthy' ? 200 : service.status;
      if (answer === 200) service.acceptedAt.push(clock.now());
      clock.after(20, () => finish(decide(answer, {}, 1)));
    },
  });
  await clock.advance(1000);
  Object.assign(service, { status, acceptedAt: [] });
  for (let id = 0; id < count; id++) source.publish(id);
  return { clock, source, service, engine };
}

test('an outage that uses attempts parks none of ten messages in an hour, and all work goes on with the first probe that succeeds', async () => {
  // The last two numbers are the seconds that the outage lasts, and the most seconds until a probe notices its end.
  for (const [status, count, options, seconds, noticedIn] of [
    [401, 10, {}, 60, 4],
    [401, 10, {}, 3600, 120],
    [500, 10, { prefetch: 10 }, 3600, 120],
    [401, 50, { keys: 10 }, 3600, 120],
    [401, 50, { keys: 3, prefetch: 3 }, 1800, 342],
    [403, 300, { prefetch: 20 }, 600, 4],
  ]) {
    const name = JSON.stringify({ status, count, options, seconds });
    const { clock, source, service } = await outage(status, count, options);
    await clock.advance(1000 * seconds);
    service.status = 200;
    const repairedAt = clock.now();
    await clock.advance(1000 * (noticedIn + 10));
    const { acceptedAt } = service;
    assert.deepEqual([source.parkedIds, acceptedAt.length], [[], count], name);
    assert.ok(acceptedAt[0] - repairedAt <= 1000 * noticedIn && acceptedAt.at(-1) - acceptedAt[0] < 3000, name);
  }
});

test('in a long outage a new message is tried within 4 s, and so is any message after a deploy', async () => {
  for (const event of [({ source }) => source.publish('healthy'), ({ engine }) => engine.probeNow()]) {
    const run = await outage(401, 3);
    await run.clock.advance(1_700_000);
    run.service.status = 200;
    event(run);
    await run.clock.advance(4200);
    assert.deepEqual([run.source.isEmpty, run.source.parkedIds], [true, []]);
  }
});

test('bad messages on a quiet queue are parked, also if they open the breaker, and never before their delays are over', async () => {
  for (const [status, count, minutes] of [
    [500, 2, 35],
    [401, 1, 35],
    [500, 5, 80],
  ]) {
    const { clock, source } = await outage(status, count);
    await clock.advance(34 * 60_000);
    assert.deepEqual(source.parkedIds, []);
    await clock.advance((minutes - 34) * 60_000);
    assert.equal(source.parkedIds.length, count, `${count} with ${status}`);
  }
});

test('Limit by: a key learns its quota, uses most of it with few refusals, and speeds up when the quota is lifted', async () => {
  for (const [quota, burst, headers, prefetch] of [
    [2, 2, {}, 50],
    [2, 2, {}, 1],
    [2, 2, { 'retry-after': '1' }, 50],
    [20, 5, {}, 50],
    [20, 20, { 'retry-after': '1' }, 10],
  ]) {
    const { clock, source } = world(60 * quota + 300);
    const bucket = { tokens: burst, at: 0, quota };
    const counts = { 200: 0, 429: 0 };
    startEngine(source, clock, {
      ...{ prefetch, limitedByKey: true, ceiling: 5000, keysOf: () => ({ limit: 'tenant' }) },
      work(_, finish) {
        bucket.tokens = Math.min(burst, bucket.tokens + (quota * (clock.now() - bucket.at)) / 1000);
        bucket.at = clock.now();
        const status = bucket.tokens >= 1 || !bucket.quota ? 200 : 429;
        if (status === 200) bucket.tokens--;
        counts[status]++;
        clock.after(10, () => finish(decide(status, headers, 1)));
      },
    });
    await clock.advance(60_000);
    const name = JSON.stringify({ quota, burst, headers, counts });
    assert.ok(counts[200] > 0.75 * 60 * quota && counts[429] < 3 * prefetch + 60, name);
    const before = counts[200];
    bucket.quota = 0;
    await clock.advance(10_000);
    assert.ok(counts[200] - before > 150, name);
  }
});

test('Limit by: each key gets its own rate, with a long backlog in front and a bounded read-ahead', async () => {
  const { clock, source } = world(3100);
  const times = { slow: [], quick: [] };
  const tenantOf = (id) => (id < 3000 ? 'slow' : 'quick');
  startEngine(source, clock, {
    ...{ rateLimit: 20, ceiling: 50, limitedByKey: true, keysOf: (id) => ({ limit: tenantOf(id) }) },
    work(id, finish, { attempts }) {
      assert.equal(attempts, 0);
      times[tenantOf(id)].push(clock.now());
      finish(decide(200));
    },
  });
  await clock.advance(200_000);
  assert.ok(times.quick.length === 100 && times.quick.at(-1) < 7000, `the other key ended at ${times.quick.at(-1)} ms`);
  assert.ok(times.slow.length === 3000 && times.slow.at(-1) < 1.15 * 150_000, `it ended at ${times.slow.at(-1)} ms`);
  for (const all of Object.values(times)) assert.ok(all.every((time, at) => !(all[at + 20] < time + 1000)));
  assert.ok(source.maxUnsettled < 300 && source.stored < 10 * 3000, `${source.maxUnsettled}, ${source.stored}`);
});

test("Limit by: one key's Retry-After and another's outage hold up only those keys, and no controller hears of them", async () => {
  const { clock, source } = world(300);
  const calls = [0, 0, 0];
  const answers = [() => decide(429, { 'retry-after': '3600' }), () => decide('ECONNREFUSED'), () => decide(200)];
  const work = (id, finish) => ++calls[id % 3] && finish(answers[id % 3]());
  const engine = startEngine(source, clock, { limitedByKey: true, keysOf: (id) => ({ limit: String(id % 3) }), work });
  engine.commanded(5);
  await clock.advance(5100);
  assert.deepEqual(
    [calls, engine.progress.heldKeys],
    [
      [1, 9, 100],
      ['0', '1'],
    ],
  );
  const [{ results, down }] = engine.samples.map(({ consumer }) => consumer);
  assert.deepEqual([results.refused, down], [0, undefined]);
});

test('time in a pause uses no attempt, and samples say so while the source is away', async () => {
  const { clock, source } = world(1);
  const attempts = [];
  const engine = startEngine(source, clock, { ackTimeout: 10, work: (_, __, job) => attempts.push(job.attempts) });
  await clock.advance(1000);
  engine.suspend();
  await clock.advance(60_000);
  void engine.resume();
  await clock.advance(1100);
  assert.deepEqual(attempts, [0, 0]);

  source.listener.disconnected(new Error('away'));
  await clock.advance(5000);
  assert.equal(engine.samples.at(-1).consumer.connected, false);
});

test('done keys expire, come back from their segments, and use the room of expired ones again', async () => {
  const clock = new VirtualClock();
  const [keys, saved] = [new DoneKeySegments(10, clock), []];
  for (let key = 0; key < 30_000; key++) {
    keys.add(String(key));
    if (key % 500 === 499) await clock.advance(1000);
  }
  keys.delete('29999');
  for (const [index, segment] of keys.takeChanges()) saved[index] = segment;
  assert.ok(saved.length <= 4);

  const restored = new DoneKeySegments(10, clock);
  for (const segment of saved) restored.restore(segment);
  for (const each of [keys, restored]) {
    assert.deepEqual(
      ['0', '25499', '25500', '29998', '29999'].map((key) => each.has(key)),
      [false, false, true, true, false],
    );
  }
});
