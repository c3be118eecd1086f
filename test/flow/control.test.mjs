// What controllers keep over a deploy and a restart, and the example that tunes a heater.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { changed, idOf, press } from '#support/experiments';
import { startNodeRed, tap } from '#support/node-red';
import { until } from '#support/wait';

const userDir = mkdtempSync(join(tmpdir(), 'headroom-control-'));
let red;
before(async () => (red = await startNodeRed({ userDir })));
after(async () => {
  await red?.stop();
  rmSync(userDir, { recursive: true, force: true });
});

const heater = (id, settings) => ({
  ...{ id, type: 'headroom-pid', timeBase: 'seconds', setpoint: 60, kp: 1, min: 0, max: 100, rounding: 'none' },
  ...{ wires: [[`${id}-out`]], ...settings },
});
const gainsOf = async (id) => (await fetch(`${red.url}/headroom/nodes/gains/${id}`)).json();

async function answer(id, msg) {
  await red.send(id, msg);
  return (await red.next(`${id}-out`)).payload;
}

test('gains and manual mode survive a deploy and a kill, until the gains are edited', async () => {
  const flow = [heater('tuned'), heater('off', { manualOutput: 5 })];
  await red.deploy(flow);
  await red.send('tuned', { gains: { kp: 3 } });
  assert.equal(await answer('off', { topic: 'enable', payload: 0 }), 5);
  await red.deploy(flow);
  assert.equal(await answer('tuned', { payload: 50 }), 30);

  await red.stop('SIGKILL');
  red = await startNodeRed({ userDir });
  assert.equal(await answer('tuned', { payload: 50 }), 30);
  assert.equal(await answer('off', { payload: 50 }), 5);
  await red.status('off', /^manual at 5/);
  assert.deepEqual((await gainsOf('tuned')).gains, { kp: 3, ki: 0, kd: 0 });

  for (const kp of [2, 1]) {
    await red.deploy([heater('tuned', { kp })]);
    assert.equal(await answer('tuned', { payload: 50 }), 10 * kp);
    assert.equal(await gainsOf('tuned'), null);
  }
});

test('a heater keeps its setpoint and its integral over a deploy and a restart, until they are edited', async () => {
  const flow = (settings) => [heater('warm', { ki: 0.1, kd: 5, ...settings })];
  await red.deploy(flow());
  await red.send('warm', { topic: 'setpoint', payload: '70' });
  await answer('warm', { payload: 60, timestamp: 0 });
  assert.equal(await answer('warm', { payload: 60, timestamp: 40_000 }), 50);

  await red.deploy(flow());
  assert.equal(await answer('warm', { payload: '60' }), 50);
  await red.stop();
  red = await startNodeRed({ userDir });
  assert.equal(await answer('warm', { payload: 55 }), 55);

  await red.deploy(flow({ setpoint: 65 }));
  assert.equal(await answer('warm', { payload: 55 }), 50);
  await red.deploy(flow({ setpoint: 65, max: 20 }));
  assert.equal(await answer('warm', { payload: 55 }), 20);
  await red.deploy(flow({ setpoint: 65, max: 20, initial: 0 }));
  assert.equal(await answer('warm', { payload: 55 }), 10);
});

test('adaptive opens at the rate that it was sent, until its own is edited', async () => {
  const opening = async (setpoint) => {
    await red.deploy([
      { id: 'pace', type: 'headroom-adaptive', setpoint, wires: [['pace-out', 'paced']] },
      { id: 'model', type: 'headroom-broker', mode: 'simulated' },
      { id: 'paced', type: 'headroom-consumer', broker: 'model', queue: 'jobs', autoStart: false, wires: [[], []] },
    ]);
    return (await red.next('pace-out')).rateLimit;
  };
  assert.equal(await opening(100), 100);
  await answer('pace', { topic: 'setpoint', payload: 20 });
  assert.equal(await opening(100), 20);
  assert.equal(await opening(50), 50);
  assert.equal(await opening(100), 100);
});

test('a sensor that dies during an experiment does not leave the heater on', async () => {
  const tuner = { id: 'tuner', type: 'headroom-tuner', plant: 'process', setpoint: 60, timeLimit: 0.2 };
  await red.deploy([{ ...tuner, wires: [['heater'], []] }]);
  await red.send('tuner', { payload: 'start' }, { payload: 20 });
  assert.deepEqual(
    (await red.take('heater', 2)).map(({ payload }) => payload),
    [100, 0],
  );
  assert.match((await red.next('catch')).error.message, /check the sensor/);
  assert.equal((await red.status('tuner', /check the sensor/)).fill, 'red');
});

test('a timestamp may be in milliseconds or Unix seconds, and a flow without the setting counts samples', async () => {
  const integrating = { kp: 0, ki: 0.5 };
  await red.deploy([
    heater('ms', integrating),
    heater('s', integrating),
    heater('old', { ...integrating, timeBase: undefined }),
  ]);
  const now = Math.round(Date.now() / 1000);
  for (const [id, unit, expected] of [
    ['ms', 1000, 30],
    ['s', 1, 30],
    ['old', 1000, 1],
  ]) {
    await answer(id, { payload: 59, timestamp: now * unit });
    assert.equal(await answer(id, { payload: 59, timestamp: (now + 60) * unit }), expected);
  }
});

test("a device's uptime stays in milliseconds on its eighth day, when it begins to look like Unix seconds", async () => {
  await red.deploy([heater('uptime', { kp: 0, ki: 0.5 })]);
  const eighthDay = Date.UTC(1990, 0) / 1000;
  await answer('uptime', { payload: 59, timestamp: eighthDay - 30_000 });
  assert.equal(await answer('uptime', { payload: 59, timestamp: eighthDay + 30_000 }), 30);
});

test('Hold a temperature: it holds, is tuned, follows a setpoint, and returns from manual without a jump', async () => {
  const flow = changed('Control/Hold a temperature', { delay: { timeout: '2' } });
  tap(flow, idOf(flow, 'pid'), 'steps');
  const steps = () => red.received('steps');
  const holds = (celsius) => {
    steps().length = 0;
    const atRest = ({ control }) => Math.abs(control?.measured - celsius) < 0.1;
    return until(() => steps().length > 30 && steps().slice(-30).every(atRest), `${celsius} degrees`);
  };
  await red.deploy(flow);
  await press(red, flow);
  await holds(60);

  await press(red, flow, 'Tune');
  await red.status(idOf(flow, 'tuner'), /^kp /, 60);
  const { gains } = await until(() => gainsOf(idOf(flow, 'pid')));
  assert.ok(gains.kp > 2 && gains.kp < 10 && gains.kd > 0, JSON.stringify(gains));
  await press(red, flow, '75 °C');
  await holds(75);

  await press(red, flow, 'Heater off');
  await holds(20);
  // The oldest of these steps may still have the output that held 75 degrees, which is 68.8.
  steps().length = 0;
  await press(red, flow, 'Automatic');
  const resumed = await until(() => steps().find(({ payload }) => payload > 0));
  assert.ok(resumed.payload < 50, `${resumed.payload}`);
  await holds(75);
  assert.deepEqual(red.errors(), []);
});
