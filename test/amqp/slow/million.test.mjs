import assert from 'node:assert/strict';
import { test } from 'node:test';
import { publishing, relay } from '#support/amqp';
import { memoryOf, untilStored } from '#support/disk';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

const MILLION = 1_000_000;

test('memory stays flat with a million messages waiting, and they all arrive in order', async (t) => {
  const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);
  t.after(() => Promise.all([red.stop(), rabbit.stop()]));
  await rabbit.fill('million', 0);
  const network = await relay(t, rabbit.port);
  network.down();
  await red.deploy(publishing(network.url, { routingKey: 'million', persistent: false, wires: [[]] }));

  const publish = async (RED, [from, to]) => {
    for (let index = from; index < to; index++) {
      RED.nodes.getNode('publisher').receive({ payload: String(index).padEnd(200) });
      if (index % 500 === 0) await new Promise((resolve) => setTimeout(resolve, 1));
    }
  };
  const after = async (range) => {
    await red.evaluate(publish, range);
    await red.status('publisher', new RegExp(`^${range[1]} waiting`));
    await untilStored(red, range[1], 120);
    await sleep(1000);
    return memoryOf(red);
  };
  const [early, late] = [await after([0, 200_000]), await after([200_000, MILLION])];
  t.diagnostic(JSON.stringify({ early, late }));
  assert.ok(late.heap - early.heap < 5, `the heap grew from ${early.heap} to ${late.heap} MB`);
  // The 800,000 bodies alone are 160 MB.
  assert.ok(late.mapped - early.mapped < 100, `the mapped files grew from ${early.mapped} to ${late.mapped} MB`);

  await network.up();
  await rabbit.withChannel(async (channel) => {
    let [received, misplaced] = [0, 0];
    await channel.consume('million', ({ content }) => (misplaced += Number(content) !== received++), { noAck: true });
    await until(
      () => received === MILLION,
      () => `a million, at ${received}`,
      400,
    );
    assert.equal(misplaced, 0);
  });
  assert.deepEqual(red.errors(), []);
});
