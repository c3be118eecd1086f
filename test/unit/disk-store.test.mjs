// The store and the local queue's source, on a real file.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { copyFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { LocalBroker } from '#src/disk/local-broker';
import { DiskStore } from '#src/disk/store';
import { numbers } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { until } from '#support/wait';

const MB = 2 ** 20;

function openBroker(t, { folder = scratchFolder(), bytes = 4096 * MB, dropOldest = false } = {}) {
  const store = new DiskStore(folder);
  const release = store.use({ stateChanged() {} });
  t.after(release);
  const broker = new LocalBroker(store, { bytes, dropOldest });
  const publish = (routingKey, content, properties = {}) => broker.publish({ routingKey, content, properties });
  return { store, broker, publish, release, folder, file: join(folder, 'queues.mdb') };
}

/** A consumer that keeps what it gets in `held`, or hands it to `receive`. */
function consume(t, broker, queue, window, receive) {
  const source = broker.source(queue);
  const held = [];
  source.setWindow(window);
  const listener = { connected() {}, disconnected() {}, received: receive ?? ((delivery) => held.push(delivery)) };
  source.subscribe(listener);
  t?.after(() => source.close());
  return { source, held, listener };
}

const numberOf = ({ message }) => Number(message.content);

test('in any order of publishing, settling and resubscribing, each message ends done or parked, once', async (t) => {
  const { broker, publish } = openBroker(t);
  const kinds = ['publish', 'publish', 'ack', 'ack', 'retry', 'park', 'record', 'resubscribe', 'unpark', 'wait'];
  const steps = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(1), fc.nat(20)), { maxLength: 60, size: 'max' });
  let runs = 0;
  const property = fc.asyncProperty(steps, async (script) => {
    const queue = `queue/${runs++}`;
    const consumers = [3, 7].map((window) => consume(undefined, broker, queue, window));
    const [pending, done] = [[], []];
    let published = 0;
    const ack = (source, delivery) => done.push(numberOf(delivery)) && source.ack(delivery);
    for (const [kind, who, size] of script) {
      const { source, held, listener } = consumers[who];
      const failure = { attempts: 1, reason: 'failed' };
      const delivery = ['ack', 'retry', 'park'].includes(kind) ? held.splice(size % (held.length || 1), 1)[0] : held[0];
      if (kind === 'publish') pending.push(...numbers(size).map(() => publish(queue, `${published++}`)));
      else if (kind === 'wait') await Promise.all(pending).then(() => source.counts());
      else if (kind === 'unpark') pending.push(source.parked.retryAll());
      else if (kind === 'resubscribe') {
        held.length = 0;
        await source.unsubscribe();
        source.subscribe(listener);
      } else if (!delivery) await source.counts();
      else if (kind === 'ack') ack(source, delivery);
      else if (kind === 'record') source.recordAttempts(delivery, 2, 0);
      else if (kind === 'retry') pending.push(source.retryAfter(delivery, size / 1000, failure));
      else pending.push(source.park(delivery, failure));
    }
    await Promise.all(pending);

    const [{ source }] = consumers;
    const parked = (await source.parked.list(10_000)).map(numberOf);
    await until(() => {
      for (const consumer of consumers) for (const delivery of consumer.held.splice(0)) ack(consumer.source, delivery);
      return done.length + parked.length >= published;
    });
    await Promise.all(consumers.map((consumer) => consumer.source.close()));
    assert.deepEqual(
      [...done, ...parked].sort((a, b) => a - b),
      numbers(published),
    );
    assert.deepEqual(await source.counts(), { ready: 0, retrying: 0, parked: parked.length });
    await source.close();
  });
  await fc.assert(property, { seed: 21, numRuns: 30 });
});

test('a retry waits no longer than its delay after a restart with the clock an hour slow', async (t) => {
  const first = openBroker(t);
  await first.publish('slow', '1');
  const before = consume(t, first.broker, 'slow', 1);
  await until(() => before.held.length);
  await before.source.retryAfter(before.held[0], 1, { attempts: 3, reason: 'failed', answer: 'no' });
  await before.source.close();
  await first.release();

  const now = Date.now();
  t.mock.method(Date, 'now', () => now - 3_600_000);
  const second = openBroker(t, { folder: first.folder });
  await until(() => second.store.isOpen);
  await second.publish('slow', '2');
  const { held } = consume(t, second.broker, 'slow', 5);
  await until(() => held.length === 2);
  const seen = held.map((delivery) => [numberOf(delivery), delivery.attempts]);
  assert.deepEqual(seen.sort(), [
    [1, 3],
    [2, 0],
  ]);
});

test('a full queue refuses new messages, leaves room for other queues, and takes more when it is emptied', async (t) => {
  const { broker, publish } = openBroker(t, { bytes: MB });
  const results = await Promise.allSettled(numbers(1500).map((number) => publish('full', `${number}`.padEnd(900))));
  const kept = results.findIndex(({ status }) => status === 'rejected');
  assert.ok(kept > 950 && kept < MB / 900, `${kept} kept`);
  assert.match(broker.explain(results.at(-1).reason), /^Raise the broker's Size limit.* 1 MB$/);
  await Promise.all(numbers(30).map(() => publish('other', 'x'.repeat(900))));

  const got = [];
  const { source } = consume(
    t,
    broker,
    'full',
    100,
    (delivery) => got.push(numberOf(delivery)) && source.ack(delivery),
  );
  await until(() => got.length === kept);
  assert.deepEqual(got, numbers(kept));
  await publish('full', '0');
});

test('dropping takes the oldest of the largest queue, also from a paused consumer, and never a parked one', async (t) => {
  const { broker, publish } = openBroker(t, { bytes: MB, dropOldest: true });
  await Promise.all([publish('small', '7'), publish('ring', '-1'), publish('ring', '-2')]);
  const { source, held } = consume(t, broker, 'ring', 1);
  await until(() => held.length);
  source.setWindow(0);
  await source.park(held.pop(), { attempts: 1, reason: 'bad' });
  await Promise.all(numbers(3000).map((number) => publish('ring', `${number}`.padEnd(900))));
  await assert.rejects(publish('ring', 'x'.repeat(2 * MB)));

  const { ready, parked } = await source.counts();
  assert.ok(ready > 950 && ready < MB / 900 && parked === 1, `${ready} ready, ${parked} parked`);
  source.setWindow(3000);
  await until(() => held.length === ready);
  assert.deepEqual(held.map(numberOf), numbers(ready, 3000 - ready));
  assert.equal((await consume(t, broker, 'small', 0).source.counts()).ready, 1);
});

test('disk space is used again, and a large file is given back when all queues are empty', async (t) => {
  const { broker, store, publish, file } = openBroker(t);
  await publish('resident', 'stays');
  const { source } = consume(t, broker, 'busy', 500, (delivery) => source.ack(delivery));
  const isEmpty = () => store.lists.length <= 1;
  const bodies = [200, 5000, 40_000].map((size) => randomBytes(size));
  // 90 MB in all.
  for (let round = 0; round < 60; round++) {
    await Promise.all(numbers(100).map((index) => publish('busy', bodies[(index + round) % 3])));
    await until(isEmpty);
  }
  assert.ok(statSync(file).size < 16 * MB, `${statSync(file).size} bytes`);

  source.setWindow(0);
  await Promise.all(numbers(8).map(() => publish('busy', Buffer.alloc(10 * MB))));
  assert.ok(statSync(file).size > 80 * MB);
  await broker.queue('resident').purge();
  source.setWindow(2);
  await until(() => !store.lists.length);
  assert.ok(statSync(file).size < MB);
  await publish('resident', 'again');
});

test('headers keep their bytes and types, and a message expires before its first delivery only', async (t) => {
  const { broker, publish } = openBroker(t);
  const headers = { raw: Buffer.from([0, 255]), big: { '!': 'int64', value: '1152921504606846976' } };
  await publish('kinds', 'gone', { expiration: 0 });
  await publish('kinds', 'é😀', { headers, messageId: 'm', expiration: 3_600_000 });
  const { held } = consume(t, broker, 'kinds', 2);
  await until(() => held.length);
  assert.deepEqual(held[0].message, {
    content: Buffer.from('é😀'),
    exchange: '',
    routingKey: 'kinds',
    properties: { headers, messageId: 'm', expiration: '3600000', deliveryMode: 2 },
  });
});

test('a file that is not a store is refused and left as it is, and a deleted one is not written to', async (t) => {
  const folder = scratchFolder();
  const file = join(folder, 'queues.mdb');
  writeFileSync(file, 'not a store'.repeat(2000));
  const { store, publish } = openBroker(t, { folder });
  await assert.rejects(publish('any', '1'), /^Error: Restore queues.mdb/);
  assert.equal(statSync(file).size, 22_000);

  rmSync(file);
  await until(() => store.isOpen);
  rmSync(file);
  await assert.rejects(publish('any', '2'), /queues.mdb was deleted/);
  await until(() => store.isOpen);
  await publish('any', '3');
  assert.ok(statSync(file).size > 0);
});

test('a file that a copy has cut off is refused, and does not end the process', async (t) => {
  const { publish, release, folder, file } = openBroker(t);
  await Promise.all(numbers(5000).map((number) => publish('long', `${number}`.padEnd(200))));
  await release();
  const copy = scratchFolder();
  copyFileSync(file, file.replace(folder, copy));
  truncateSync(file.replace(folder, copy), 500_000);
  await assert.rejects(openBroker(t, { folder: copy }).publish('long', '1'), /Restore queues.mdb .* is cut off/);
});
