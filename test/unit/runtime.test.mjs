import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { backoffSeconds } from '#src/runtime/backoff';
import { Handover } from '#src/runtime/handover';
import { exposeMetrics, scrape } from '#src/runtime/metrics';
import { Store } from '#src/runtime/store';
import { Thread } from '#src/runtime/thread';
import { scratchFolder } from '#support/install';
import { root } from '#support/node-red';

test('back-off grows by its factor up to its longest', () => {
  const delays = [1, 2, 3, 4, 5000].map((failures) => backoffSeconds(failures, { first: 1, longest: 5, factor: 2 }));
  assert.deepEqual(delays, [1, 2, 4, 5, 5]);
});

test('what is handed over is claimed once, or else disposed of', () => {
  const disposed = [];
  const handover = new Handover((value) => disposed.push(value));
  handover.leave('a', 1);
  handover.leave('a', 2);
  handover.leave('b', 3);
  assert.deepEqual([handover.claim('a'), handover.claim('a')], [2, undefined]);
  handover.discardAll();
  assert.deepEqual(disposed, [1, 3]);
});

test('a thread answers, passes on errors, can be aborted, and starts again after a crash', async () => {
  const file = join(scratchFolder(), 'worker.js');
  writeFileSync(
    file,
    `require(${JSON.stringify(join(root, 'dist/src/runtime/serve.js'))}).serve((base) => ({
      add: (number) => base + number,
      refuse() { throw new Error('no'); },
      exit: () => process.exit(1),
      spin() { for (;;); },
    }));`,
  );
  const crashes = [];
  const thread = new Thread(file, { data: () => 10, onCrash: (reason) => crashes.push(reason) });
  assert.deepEqual(await Promise.all([thread.call('add', [1]), thread.call('add', [2])]), [11, 12]);
  await assert.rejects(thread.call('refuse', []), /^Error: no$/);
  await assert.rejects(thread.call('exit', []), /has stopped/);
  await assert.rejects(thread.call('spin', [], { signal: AbortSignal.timeout(50) }), /timeout/);
  assert.equal(await thread.call('add', [3]), 13);
  assert.equal(crashes.length, 1);
  await thread.terminate();
});

test('any state reads back whole, and a file cut off anywhere is never taken for state', async () => {
  const store = new Store(scratchFolder());
  const entry = fc.oneof(fc.nat(5), fc.string({ unit: 'binary' }), fc.array(fc.integer()));
  const holdsFor = async (id, entries, cut) => {
    await store.write(id, { version: 2, entries });
    assert.deepEqual(await store.read(id), { version: 2, entries });
    const file = store.pathOf(id, '.state');
    const bytes = readFileSync(file);
    writeFileSync(file, bytes.subarray(0, cut % (bytes.length - 1)));
    await assert.rejects(store.read(id));
  };
  await fc.assert(fc.asyncProperty(fc.constantFrom('a', '../b', 'c.d/e'), fc.array(entry), fc.nat(), holdsFor), {
    seed: 1,
    numRuns: 60,
  });
  assert.deepEqual((await store.ids()).sort(), ['../b', 'a', 'c.d/e']);
  await store.delete('a');
  assert.ok(!existsSync(store.pathOf('a', '.state')));
});

test("a scrape escapes users' names, and leaves out what has no value and nodes that are gone", async () => {
  const withdraw = exposeMetrics({ node: 'n', name: 'a "b"\n' }, () => [
    { name: 'sent_total', help: 'Sent.', value: 3 },
    { name: 'error', help: 'Error.', value: [[{ side: 'low' }, -2]] },
    { name: 'unknown', help: 'None yet.', value: undefined },
  ]);
  const { body } = await scrape();
  assert.match(body, /# TYPE headroom_sent_total counter\nheadroom_sent_total\{node="n",name="a \\"b\\"\\n"\} 3\n/);
  assert.match(body, /^headroom_error\{.*side="low"\} -2$/m);
  assert.doesNotMatch(body, /unknown/);
  withdraw();
  assert.equal((await scrape()).body.trim(), '');
});

test('a damaged state file of gigabytes is refused without being held in memory', async () => {
  const store = new Store(scratchFolder());
  const file = store.pathOf('large', '.state');
  for (const [end, cause] of [
    ['', /cut off/],
    ['\n0\n', /too long/],
  ]) {
    writeFileSync(file, '{"version":1}\n');
    // The file is sparse, so it takes no room on the disk.
    truncateSync(file, 3 * 2 ** 30);
    appendFileSync(file, end);
    await assert.rejects(store.read('large'), cause);
  }
  writeFileSync(file, '{"version":1}\n0\n'.repeat(100_000));
  await assert.rejects(store.read('large'), /more entries/);
});
