// What nodes keep in the store, under Node-RED's default settings.
import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

const START = 1_767_225_600_000;
const fleet = { ready: 10, booting: 0, draining: 0, min: 1, max: 50, bootSeconds: 150 };
const sample = (payload, step) => ({ topic: 'tank', payload, timestamp: START + step * 10_000, fleet });

const KINDS = ['aging', 'arima', 'planner'];
const learners = (settings) =>
  KINDS.map((kind) => ({ id: kind, type: `headroom-${kind}`, wires: [[`from-${kind}`]], ...settings }));

async function started(t, options) {
  const red = await startNodeRed(options);
  t.after(() => red.stop());
  return red;
}

/** Each learner's answer to one more sample. */
async function answers(red, msg) {
  for (const kind of KINDS) await red.send(kind, msg);
  return Object.fromEntries(await Promise.all(KINDS.map(async (kind) => [kind, await red.next(`from-${kind}`)])));
}

test('state outlives a restart and being disabled, is set aside when damaged, and goes with its node', async (t) => {
  const userDir = scratchFolder();
  const fileOf = (kind, extension = 'state') => join(userDir, 'headroom', `${kind}.${extension}`);
  let red = await started(t, { userDir });
  await red.deploy(learners());
  for (let step = 0; step < 20; step++) await answers(red, sample(20 + step + (step % 3) / 10, step));
  await red.deploy(learners({ d: true }));
  await red.deploy(learners());
  await red.stop();

  red = await started(t, { userDir });
  const kept = await answers(red, sample(40, 20));
  assert.ok(kept.aging.smoothed < 40);
  assert.ok(kept.arima.forecast.value > 45);
  await red.stop();

  const [head, ...rest] = readFileSync(fileOf('planner'), 'utf8').split('\n');
  writeFileSync(fileOf('planner'), [JSON.stringify({ version: JSON.parse(head).version }), ...rest].join('\n'));
  writeFileSync(fileOf('arima'), readFileSync(fileOf('arima')).subarray(0, 60));
  writeFileSync(fileOf('aging'), '');
  red = await started(t, { userDir });
  const fresh = await answers(red, sample(41, 21));
  assert.deepEqual([fresh.aging.smoothed, fresh.arima.forecast, red.errors()], [41, null, []]);
  await until(
    () => red.log.match(/Starting afresh/g)?.length === KINDS.length,
    () => red.log,
  );
  assert.ok(KINDS.every((kind) => existsSync(fileOf(kind, 'damaged'))));

  await red.deploy([]);
  await until(() => KINDS.every((kind) => !existsSync(fileOf(kind)) && !existsSync(fileOf(kind, 'damaged'))));
});

test('where the folder cannot be written the status says so, and state still outlives a redeploy', async (t) => {
  const userDir = scratchFolder();
  writeFileSync(join(userDir, 'headroom'), 'a file in the place of the folder');
  const red = await started(t, { userDir });
  await red.deploy(learners());
  await answers(red, sample(20, 0));
  for (const kind of KINDS) assert.equal((await red.status(kind, /state in memory only/)).fill, 'yellow');
  await red.deploy(learners());
  assert.ok((await answers(red, sample(40, 1))).aging.smoothed < 40);

  await red.deploy(learners());
  rmSync(join(userDir, 'headroom'));
  await red.stop();
  const restarted = await started(t, { userDir });
  assert.ok((await answers(restarted, sample(60, 2))).aging.smoothed < 60, 'it was written once that was possible');
});

test('state stays while other flows are loaded, as when a project is switched', async (t) => {
  const userDir = scratchFolder();
  const red = await started(t, { userDir });
  await red.deploy(learners());
  await answers(red, sample(20, 0));
  writeFileSync(join(userDir, 'flows.json'), '[]');
  await red.deploy([], { type: 'reload' });
  await red.deploy(learners());
  assert.ok((await answers(red, sample(40, 1))).aging.smoothed < 40);
});

test('the flows and state that 0.1.0 saved open whole, and give what 0.1.0 gave', async (t) => {
  const userDir = scratchFolder();
  cpSync(join(root, 'test/fixtures/0.1.0/user'), userDir, { recursive: true });
  const onDisk = { module: 'localfilesystem' };
  const settings = { contextStorage: { default: onDisk, disk: { ...onDisk, config: { base: 'disk' } } } };
  const red = await started(t, { userDir, settings });

  for (const id of ['arima', 'aging']) await red.send(id, { topic: 'tank', payload: 60, timestamp: START + 400_000 });
  assert.equal((await red.next('forecasts')).forecast.value.toFixed(2), '75.13');
  assert.equal((await red.next('smoothed')).smoothed.toFixed(4), '59.1226');

  // It has seen three days that begin at 10 % of ten instances, so it gives back most of them when three samples agree.
  const threeSamples = [0, 1, 2].map((step) => ({
    payload: 10,
    timestamp: START + 3 * 86_400_000 + step * 10_000,
    fleet,
  }));
  await red.send('planner', ...threeSamples);
  const restored = (await red.take('decisions', 3))[2];
  assert.equal(restored.payload, 2);
  await red.send('planner', { reset: true }, ...threeSamples);
  assert.notDeepEqual((await red.take('decisions', 3))[2].decision.outlook, restored.decision.outlook);

  await red.status('allocator', /^1 (booting|ready)|, 1 booting/, 60);
  assert.doesNotMatch(red.log, /\[(warn|error)\] \[/);
});
