import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { runExperiment } from '#support/experiments';
import { example, startNodeRed } from '#support/node-red';

const START = Date.UTC(2026, 0, 5);
const LIMITS = { booting: 0, min: 0, max: 20, bootSeconds: 60 };
let red;
let deployed = 0;
before(async () => (red = await startNodeRed()));
after(() => red.stop());

/** Deploys a node that has learned nothing, and returns its id. */
async function deploy(settings, type = 'headroom-planner') {
  const id = `policy${++deployed}`;
  await red.deploy([{ id, type, ...settings, wires: [['decisions']] }]);
  return id;
}

test('msg.history is learned from and decides nothing, and samples wait behind it', async () => {
  const id = await deploy({ perInstance: 100 });
  const history = Array.from({ length: 3 * 1440 }, (_, minute) => ({
    timestamp: minute % 2 ? START + minute * 60_000 : new Date(START + minute * 60_000).toISOString(),
    value: minute % 1440 >= 600 && minute % 1440 < 720 ? 900 : 200,
  }));
  const timestamp = START + (3 * 1440 + 599) * 60_000;
  await red.send(id, { history }, { payload: 200, timestamp, fleet: { ...LIMITS, ready: 3 } });
  const { payload, decision } = await red.next('decisions');
  assert.ok(payload >= 9 && payload <= 11, decision.reason);
  assert.deepEqual(decision.readings, { load: 200 });
  assert.equal(red.received('decisions').length, 0);
});

test('bad input is refused with its place', async () => {
  const id = await deploy();
  await red.send(
    id,
    { history: [1, 2] },
    { history: [{ timestamp: 'noon', value: 1 }] },
    { payload: 1, fleet: { ready: 1, queue: {} } },
  );
  const errors = (await red.take('catch', 3)).map(({ error }) => error.message).join('\n');
  assert.match(errors, /msg.history\[0\] must be \{ timestamp, value \}/);
  assert.match(errors, /msg.history\[0\].timestamp must be a Unix time or an ISO date/);
  assert.match(errors, /msg.fleet.queue.backlog must be a number, but is missing/);
});

test('neither planner nor decider is green while its fleet is stopped, empty, troubled or silent', async () => {
  for (const [settings, type] of [[{}], [{ policy: 'eliot' }, 'headroom-decider']]) {
    const id = await deploy(settings, type);
    let timestamp = START;
    const shown = async (fleet, pattern) => {
      await red.send(id, { payload: 50, timestamp: (timestamp += 10_000), fleet: { ...LIMITS, ...fleet } });
      return (await red.status(id, pattern)).fill;
    };
    assert.equal(await shown({ ready: 0, min: 1, stopped: true }, /stopped/), 'grey');
    assert.equal((await red.next('decisions')).decision.action, 'none');
    assert.equal(await shown({ ready: 0 }, /no instances/), 'grey');
    assert.equal(await shown({ ready: 0, booting: 1 }, /no instance is ready/), 'yellow');
    assert.equal(await shown({ ready: 1, warning: 'check the image' }, /check the image/), 'yellow');
    assert.equal(await shown({ ready: 1 }, /keep 1/), 'green');
    assert.equal((await red.status(id, /waiting for a sample/, 60)).fill, 'grey');
  }
});

test('in the example, the planner costs less than KEDA and Knative on simulated fleets in lock step', async () => {
  const tables = await runExperiment(red, example('Lab/Planner KEDA and Knative'), 2);
  for (const rows of tables) {
    const [best, other] = rows.toSorted((a, b) => a.cost - b.cost);
    assert.equal(best.run, 'Planner');
    assert.ok(best.cost > 0 && other.instanceHours > 1);
  }
});
