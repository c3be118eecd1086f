// The consuming examples, with their buttons pressed as their comments say.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { example, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { upTo } from '#support/tabs';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

/** Deploys the example with a probe for each debug node, and presses Start and Publish. */
async function run(name) {
  const flow = example(`Messaging/${name}`).map((node) => {
    if (node.type === 'headroom-broker') return { ...node, url: rabbit.url };
    return node.type === 'debug' ? { ...node, type: 'probe' } : node;
  });
  const id = (name) => flow.find((node) => node.name === name && node.wires).id;
  const press = (button) => red.send(id(button));
  const status = (pattern) => red.status(id('consumer'), pattern);
  const done = async (count) => (await red.take(id('Done'), count)).map(({ payload }) => payload);
  await red.deploy(flow);
  await press('Start');
  await status(/in flight/);
  await press('Publish');
  return { press, status, done, why: async () => (await red.next(id('Why'))).error.message };
}

test('Retry then park', async () => {
  const { press, status, done, why } = await run('Retry then park');
  assert.deepEqual(
    (await done(2)).map(({ id }) => id),
    [1, 3],
  );
  assert.match(await why(), /parked a message after 3 attempts: .*order 2 has no customer/);
  await press('Unpark');
  await status(/^retrying: /);
});

test('Keep order by key', async () => {
  const readings = await (await run('Keep order by key')).done(15);
  for (const name of 'abc') {
    assert.deepEqual(
      readings.filter(({ device }) => device === name).map(({ number }) => number),
      upTo(5),
    );
  }
});

test('Settle a batch', async () => {
  const { done, status } = await run('Settle a batch');
  assert.deepEqual(
    (await done(3)).flat().map(({ row }) => row),
    upTo(25),
  );
  await status(/ 0 of 20 in flight, 0 waiting|^0 of 20/);
});

test('Read a stream', async () => {
  const { press, status, done } = await run('Read a stream');
  const [first] = await done(1);
  await press('Stop');
  await status(/stopped/);
  await press('Publish');
  await press('Start');
  assert.ok((await done(1))[0].at > first.at);
});

test('Listen with a temporary queue', async () => {
  assert.deepEqual(await (await run('Listen with a temporary queue')).done(1), [{ celsius: 97 }]);
});
