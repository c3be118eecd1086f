import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { script } from '#support/amqp';
import { memoryOf, publishingLocally, untilStored } from '#support/disk';
import { startNodeRed } from '#support/node-red';

const MILLION = 1_000_000;

test('memory stays flat while a million messages gather and are consumed in order, and the disk is given back', async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const check = `const count = context.get('count') ?? 0;
    context.set('count', count + 1);
    return [msg, Number(msg.payload) !== count || (count + 1) % 250000 === 0 ? { payload: Number(msg.payload) } : null];`;
  await red.deploy([
    ...publishingLocally({ routingKey: 'million', wires: [['sink']] }),
    {
      id: 'consumer',
      type: 'headroom-consumer',
      broker: 'broker',
      queue: 'million',
      prefetch: 500,
      autoStart: false,
      wires: [['check'], []],
    },
    script('check', check, ['ack'], ['marks']),
    { id: 'ack', type: 'headroom-ack', wires: [] },
    { id: 'sink', type: 'change', rules: [], wires: [[]] },
  ]);

  const publish = (RED, [from, to]) =>
    new Promise((resolve) => {
      let [sent, confirmed] = [from, from];
      const next = () => sent < to && RED.nodes.getNode('publisher').receive({ payload: String(sent++).padEnd(200) });
      RED.nodes.getNode('sink').receive = () => (++confirmed === to ? resolve() : next());
      for (let ahead = 0; ahead < 2000; ahead++) next();
    });
  await red.evaluate(publish, [0, 200_000]);
  const early = await memoryOf(red);
  await red.evaluate(publish, [200_000, MILLION]);
  const later = [await memoryOf(red)];

  await red.send('consumer', { payload: 'start' });
  for (const mark of [249_999, 499_999, 749_999, 999_999]) {
    assert.equal((await red.next('marks', 200)).payload, mark);
    later.push(await memoryOf(red));
  }
  t.diagnostic(JSON.stringify({ early, later }));
  for (const { heap, mapped } of later) {
    assert.ok(heap - early.heap < 15, `the heap grew from ${early.heap} to ${heap} MB`);
    // The file is some 300 MB, and is mapped anew after each 64 MB of messages.
    assert.ok(mapped - early.mapped < 200, `the mapped files grew from ${early.mapped} to ${mapped} MB`);
  }
  await untilStored(red, 0);
  assert.ok(statSync(join(red.userDir, 'headroom/queues.mdb')).size < 2 ** 20);
});
