import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { SendQueue } from '#src/amqp/publisher/send-queue';
import { Segments } from '#src/amqp/publisher/segments';
import { numbers } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { sleep } from '#support/wait';

const scratch = scratchFolder();
let folders = 0;
const newFolder = () => join(scratch, `${++folders}.outbox`);

async function open(folder, limitBytes = 2 ** 30) {
  const [warnings, refused] = [[], []];
  const backlog = new SendQueue(
    { segments: await Segments.open(folder), limitBytes },
    {
      deliveryState: (msg) => msg.state ?? 'gone',
      refused: ({ msg }, reason) => refused.push([msg.id, reason]),
      changed() {},
      warn: (text) => warnings.push(text),
    },
  );
  const add = (id, { bytes = 10, state } = {}) => {
    const payload = Buffer.alloc(bytes, id);
    backlog.add({
      outgoing: { routingKey: 'q', content: payload, properties: {} },
      msg: { id, payload, state },
      acceptedAt: 0,
    });
  };
  const store = () => {
    backlog.storeInHand(0);
    while (backlog.storeFresh(false));
    return backlog.outbox.settled();
  };
  const next = async () => {
    while (backlog.length > backlog.inHand.size) {
      const entry = backlog.next();
      if (entry) return entry;
      await backlog.outbox.settled();
    }
  };
  const sendAll = async () => {
    const ids = [];
    for (let entry = await next(); entry; entry = await next()) {
      ids.push(entry.msg.id);
      backlog.remove(entry);
    }
    backlog.release();
    await backlog.outbox.settled();
    return ids;
  };
  return { backlog, add, store, next, sendAll, warnings, refused };
}

test('in any order of adding, storing, sending and restarting, each message is confirmed once and in order', async () => {
  const steps = fc.array(
    fc.constantFrom('add', 'add', 'large', 'held', 'store', 'take', 'take', 'confirm', 'restart'),
    {
      maxLength: 50,
      size: 'max',
    },
  );
  await fc.assert(
    fc.asyncProperty(steps, async (actions) => {
      const folder = newFolder();
      let box = await open(folder);
      let expected = [];
      const [confirmed, held] = [[], new Set()];
      const confirm = (entry) => {
        confirmed.push(entry.msg.id);
        box.backlog.remove(entry);
      };
      for (const [id, action] of actions.entries()) {
        if (action === 'held') held.add(id);
        if (['add', 'large', 'held'].includes(action)) {
          box.add(id, { bytes: action === 'large' ? 300_000 : 10, state: held.has(id) ? 'unacked' : undefined });
          expected.push(id);
        }
        if (action === 'take') await box.next();
        if (action === 'confirm' && box.backlog.inHand.size) confirm([...box.backlog.inHand][0]);
        if (action === 'store') await box.store();
        if (action === 'restart') {
          await box.store();
          box.backlog.release();
          await box.backlog.outbox.settled();
          box = await open(folder);
          expected = expected.filter((each) => !held.has(each) || confirmed.includes(each));
        }
      }
      [...box.backlog.inHand].forEach(confirm);
      assert.deepEqual([...confirmed, ...(await box.sendAll())], expected);
      assert.deepEqual([box.backlog.inMemory, box.warnings], [{ count: 0, bytes: 0 }, []]);
      assert.equal(existsSync(folder), false);
    }),
    { seed: 14, numRuns: 60 },
  );
});

test('a file that is cut off or has a wrong byte anywhere loses that one record, and says so', async () => {
  const model = newFolder();
  const first = await open(model);
  numbers(5).forEach((id) => first.add(id));
  await first.store();
  const [name] = readdirSync(model);
  const whole = readFileSync(join(model, name));
  const size = whole.length / 5;

  const reopened = async (bytes) => {
    const folder = newFolder();
    mkdirSync(folder);
    writeFileSync(join(folder, name), bytes);
    const box = await open(folder);
    box.add(5);
    await box.store();
    const ids = await box.sendAll();
    assert.match(box.warnings.join(), /damaged/);
    return ids;
  };
  // A record's mark only serves to find it after another that is damaged.
  const place = fc.tuple(fc.nat(4), fc.integer({ min: 4, max: size - 1 }));
  await fc.assert(
    fc.asyncProperty(place, async ([record, offset]) => {
      const at = record * size + offset;
      assert.deepEqual(await reopened(whole.subarray(0, at)), [...numbers(record), 5]);
      const flipped = Buffer.from(whole);
      flipped[at] ^= 0x55;
      assert.deepEqual(await reopened(flipped), numbers(6).toSpliced(record, 1));
    }),
    { seed: 14, numRuns: 40 },
  );
});

test('a write that fails loses nothing that was stored, and its messages wait for the next', async () => {
  const folder = newFolder();
  const earlier = await open(folder);
  numbers(3).forEach((id) => earlier.add(id));
  await earlier.store();

  const box = await open(folder);
  const obstacle = join(folder, '000000000000003.log');
  mkdirSync(obstacle);
  numbers(2, 3).forEach((id) => box.add(id));
  await box.store();
  assert.match(box.backlog.outbox.fault, /Check the headroom folder: EISDIR/);
  assert.equal(box.backlog.inMemory.count, 2);

  rmSync(obstacle, { recursive: true });
  await sleep(1100);
  await box.store();
  assert.equal(box.backlog.outbox.fault, undefined);
  assert.deepEqual(await (await open(folder)).sendAll(), numbers(5));
});

test('past its limit the outbox refuses new messages, and has room again when the old are sent', async () => {
  const box = await open(newFolder(), 35_000);
  numbers(5).forEach((id) => box.add(id, { bytes: 10_000 }));
  await box.store();
  assert.deepEqual(
    box.refused.map(([id]) => id),
    [3, 4],
  );
  assert.deepEqual(await box.sendAll(), [0, 1, 2]);
  box.add(5, { bytes: 10_000 });
  await box.store();
  assert.deepEqual(await box.sendAll(), [5]);
});

test('a delivery that is acked while in hand, with stored messages behind it, is sent once', async () => {
  const box = await open(newFolder());
  box.add(0, { state: 'unacked' });
  const delivery = await box.next();
  box.add(1);
  await box.store();
  delivery.msg.state = 'gone';
  await box.store();
  box.backlog.remove(delivery);
  box.add(2);
  assert.deepEqual(await box.sendAll(), [1, 2]);
});

test('held deliveries keep their order when the older ones are acked', async () => {
  const box = await open(newFolder());
  numbers(4).forEach((id) => box.add(id, { state: 'unacked' }));
  await box.store();
  box.backlog.reviewHeld()[1].msg.state = 'gone';
  assert.equal(box.backlog.reviewHeld().length, 3);
  await box.store();
  assert.deepEqual(await box.sendAll(), numbers(4));
});

test('a disk that takes nothing at all is named in each refusal, and once in the log', async () => {
  const folder = newFolder();
  const box = await open(folder);
  writeFileSync(folder, '');
  for (const id of numbers(2)) {
    box.add(id);
    await box.store();
    box.backlog.release();
    await box.store();
    await sleep(1100);
    box.backlog.release();
  }
  for (const [, reason] of box.refused) assert.match(reason, /^Check the headroom folder/);
  assert.equal(box.warnings.length, 1);
});
