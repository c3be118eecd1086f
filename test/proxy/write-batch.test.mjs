// When the proxy's responses give way to new connections.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WriteBatch } from '#src/proxy/write-batch';

/** The turns of the event loop until a write is made, while a connection is accepted in each of the first `accepts`. */
async function turnsUntilWritten(batch, accepts) {
  let [turns, written] = [0, false];
  batch.add({ flush: () => (written = true) });
  for (; !written; await nextTurn()) if (turns++ < accepts) batch.accepted();
  return turns;
}

test('writes wait while connections are being accepted, and not for ever', async () => {
  const batch = new WriteBatch(new Set());
  const turns = [];
  for (const accepts of [0, 5, Infinity, 5]) turns.push(await turnsUntilWritten(batch, accepts));
  assert.deepEqual(turns, [1, 6, 101, 6]);
});

test('a write is smaller when there are many clients, because each slow client keeps one in memory', () => {
  const kilobytesFor = (size) => new WriteBatch({ size }).maxBytes / 1024;
  assert.deepEqual([1, 32, 512, 8192].map(kilobytesFor), [1024, 1024, 64, 4]);
});
