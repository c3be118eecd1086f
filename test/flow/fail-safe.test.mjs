// The fail-safe, the relay and the tuner in deployed flows, through deploys, restarts and projects.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { additionsOf } from '#src/chart/points';
import { changed, idOf, press } from '#support/experiments';
import { scratchFolder } from '#support/install';
import { root, startNodeRed, tap } from '#support/node-red';
import { until } from '#support/wait';

const userDir = scratchFolder();
let red;
before(async () => (red = await startNodeRed({ userDir })));
after(() => red?.stop());

const pid = (id, settings) => ({
  ...{ id, type: 'headroom-pid', timeBase: 'seconds', setpoint: 75, kp: 1, min: 0, max: 100, rounding: 'none' },
  ...{ wires: [['heater']], ...settings },
});
const tuner = (id, to) => ({ id, type: 'headroom-tuner', plant: 'process', setpoint: 75, wires: [['heater'], [to]] });
const outputs = async (count, probe = 'heater') => (await red.take(probe, count)).map(({ payload }) => payload);
const arrival = (payload, probe = 'heater') => until(() => red.received(probe).find((msg) => msg.payload === payload));

test('a silent sensor gives the safe output, a gap in the chart and one report, through a deploy and a restart', async () => {
  const flow = (sensorTimeout) => [pid('oven', { sensorTimeout })];
  await red.deploy(flow());
  await red.send('oven', { topic: 'oven/temperature', payload: 20 }, { topic: 'max_interval', payload: 0.1 });
  const [first, safe] = await red.take('heater', 2);
  assert.ok(first.validFor > 1000 && first.validFor <= 1800);
  assert.deepEqual([safe.topic, safe.payload, safe.control.measured], ['oven/temperature', 0, null]);
  assert.equal(additionsOf(safe, 0).points.find(({ role }) => role === 'signal').value, null);
  assert.equal((await red.status('oven', /check the sensor/)).fill, 'red');
  await until(() => /no sample for 1 s/.test(red.log) && red.errors().length);
  assert.equal(red.errors().length, 1);

  await red.deploy(flow());
  assert.deepEqual(await outputs(1), [0]);
  assert.deepEqual(red.errors(), []);
  await red.stop();
  red = await startNodeRed({ userDir });
  assert.deepEqual(await outputs(1), [0]);
  assert.match((await red.next('catch')).error.message, /check the sensor/);

  await red.deploy(flow(1000));
  await red.status('oven', /check the sensor/);
  await red.send('oven', { topic: 'oven/temperature', payload: 20 });
  assert.equal((await red.status('oven', /20 of 75/)).fill, 'green');
});

test('each of many rooms gets its safe output, and the last of many commands is saved without a stop', async () => {
  const topics = Array.from({ length: 300 }, (_, index) => `room ${index}`);
  await red.deploy([pid('building', { wires: [['radiators']] })]);
  await red.send('building', ...topics.map((topic) => ({ topic, payload: 20 })));
  await red.take('radiators', topics.length);
  await red.send('building', { max_interval: 0.1 }, { setpoint: 12.345 });
  const safe = await red.take('radiators', topics.length);
  assert.deepEqual(
    safe.map(({ topic, payload }) => `${topic} ${payload}`).sort(),
    topics.map((topic) => `${topic} 0`).sort(),
  );
  const file = join(userDir, 'headroom', 'building.state');
  await until(() => existsSync(file) && readFileSync(file, 'utf8').includes('"setpoint":12.345'));
  await red.deploy([]);
});

test('a relay that was unused for a while and then switched on is off after kill -9', async () => {
  const file = join(userDir, 'headroom', 'valve.state');
  const saved = (topic) =>
    until(() => existsSync(file) && readFileSync(file, 'utf8').includes(topic), `${topic} to be saved`);
  await red.deploy([{ id: 'valve', type: 'headroom-relay', cycle: 600, inputTimeout: 0.05, wires: [['valves']] }]);
  await red.send('valve', { topic: 'attic', payload: 0 });
  // The attic's timeout passes, so the next save leaves it out.
  await setTimeout(100);
  await red.send('valve', { topic: 'cellar', payload: 100 });
  await saved('cellar');
  await red.send('valve', { topic: 'attic', payload: 100 });
  await saved('attic');

  await red.stop('SIGKILL');
  red = await startNodeRed({ userDir });
  const sent = (await red.take('valves', 2)).map(({ topic, payload }) => `${topic} ${payload}`);
  assert.deepEqual(sent.sort(), ['attic false', 'cellar false']);
});

test('a deploy causes no step, and a node that leaves switches its relay off', async () => {
  const flow = (settings, tab) => [
    { id: 'tab', type: 'tab', ...tab },
    {
      id: 'thermostat',
      type: 'headroom-onoff-hysteresis',
      setpoint: 20,
      min: 0,
      max: 100,
      wires: [['relay']],
      ...settings,
    },
    { id: 'relay', type: 'headroom-relay', cycle: 600, wires: [['rename']] },
    {
      id: 'rename',
      type: 'change',
      rules: [{ t: 'set', p: 'topic', pt: 'msg', to: 'plug', tot: 'str' }],
      wires: [['plug']],
    },
  ];
  const switchOn = async () => {
    await red.deploy(flow());
    await red.send('thermostat', { payload: 15 });
    await arrival(true, 'plug');
    red.received('plug').length = 0;
  };
  await switchOn();
  await red.deploy(flow());
  await red.send('thermostat', { payload: 20 });
  await red.status('thermostat', /20 of 20 → 100/);
  await arrival(true, 'plug');
  assert.deepEqual(
    red.received('plug').map(({ payload }) => payload),
    [true],
  );

  for (const leave of [
    () => red.deploy(flow({ d: true })),
    () => red.deploy(flow().toSpliced(1, 1), { type: 'nodes' }),
    () => red.deploy(flow({ validMin: 5, validMax: 1 })),
    () => red.deploy(flow({}, { disabled: true }), { type: 'flows' }),
    () => red.stop(),
  ]) {
    await switchOn();
    await leave();
    await arrival(false, 'plug');
  }
  red = await startNodeRed({ userDir });
});

test("a deleted controller's safe output passes a function node, also in a full deploy", async () => {
  const convert = { id: 'convert', type: 'function', func: 'return msg;', outputs: 1, wires: [['heater']] };
  for (const type of ['full', 'flows', 'nodes']) {
    await red.deploy([pid(`before-${type}`, { wires: [['convert']] }), convert]);
    await red.send(`before-${type}`, { payload: 20 });
    await arrival(55);
    await red.deploy([convert], { type });
    await arrival(0);
  }
});

test('during tuning the tuner is in charge, and the heater goes off at whatever ends the experiment', async () => {
  const flow = (name) => [{ ...tuner('tuner', 'tuned'), name }, pid('tuned', { validMax: 150 })];
  await red.deploy(flow());
  for (const end of [
    () => red.send('tuner', { setpoint: 50 }, { setpoint: 75 }),
    () => red.send('tuned', { topic: 'setpoint', payload: 50 }),
    () => red.send('tuned', { enable: false }, { enable: true }),
    () => red.deploy(flow('renamed'), { type: 'nodes' }),
    () => red.deploy(flow()),
    () => red.send('tuner', ...Array(5).fill({ payload: 'unavailable' })),
  ]) {
    await red.send('tuner', { payload: 'start' }, { payload: 20 });
    await arrival(100);
    await red.status('tuned', /the tuner is in charge/);
    red.received('heater').length = 0;
    await end();
    await arrival(0);
    await red.status('tuner', /send start/);
    await red.status('tuned', /waiting for a sample|check the sensor/);
    red.received('heater').length = 0;
  }
});

test("the PID's timeout holds during tuning, and other topics go on", async () => {
  const chooser = { ...tuner('chooser', 'rooms'), wires: [['heaters'], ['rooms']] };
  await red.deploy([chooser, pid('rooms', { safeOutput: 3, wires: [['heaters']] })]);
  const readings = () => ['hall', 'bath'].map((topic) => ({ topic, payload: 20 }));
  await red.send('chooser', ...readings(), { topic: 'bath', payload: 'start' }, ...readings());
  const sent = (await red.take('heaters', 4)).map(({ topic, payload }) => `${topic} ${payload}`);
  assert.deepEqual(sent.sort(), ['bath 100', 'bath 55', 'hall 55', 'hall 55']);
  await red.send('chooser', { topic: 'bath', max_interval: 0.1 });
  assert.equal((await arrival(3, 'heaters')).topic, 'bath');
  await red.status('chooser', /a failed sensor ended the experiment/);
});

test('Heat three rooms: a broken sensor switches off its own room only', async () => {
  const flow = changed('Control/Heat three rooms', {
    delay: { timeout: '20' },
    relay: { minOn: 0, minOff: 0 },
  });
  tap(flow, idOf(flow, 'pid'), 'levels');
  tap(flow, idOf(flow, 'relay'), 'switches');
  const last = (probe, room) => red.received(probe).findLast(({ topic }) => topic === room);
  await red.deploy(flow);
  await press(red, flow);
  await until(() => last('levels', 'bedroom'));
  await press(red, flow, 'Bath 24 °C');
  await until(() => last('levels', 'bath').control.setpoint === 24);

  await press(red, flow, 'Break a sensor');
  await red.status(idOf(flow, 'pid'), /^bath: check the sensor/);
  await until(() => last('switches', 'bath').payload === false && last('levels', 'bath').payload === 0);
  const { setpoint, measured } = last('levels', 'kitchen').control;
  assert.ok(setpoint === 21 && measured > 10);
  await press(red, flow, 'Mend it');
  await until(() => last('switches', 'bath').payload === true);
  assert.equal(red.errors().length, 1);
  await red.deploy([]);
});

test('state that 0.2.0 saved carries over, into one project and not into a copy of it', async (t) => {
  const folder = scratchFolder();
  const fixture = join(root, 'test/fixtures/0.2.0/control');
  cpSync(join(fixture, 'headroom'), join(folder, 'headroom'), { recursive: true });
  for (const name of ['first', 'copy']) {
    const project = join(folder, 'projects', name);
    mkdirSync(project, { recursive: true });
    execFileSync('git', ['init', '-q'], { cwd: project });
    writeFileSync(join(project, 'flows.json'), readFileSync(join(fixture, 'flows.json')));
    const files = { flowFile: 'flows.json', credentialsFile: 'flows_cred.json' };
    writeFileSync(join(project, 'package.json'), JSON.stringify({ name, 'node-red': { settings: files } }));
    execFileSync('git', ['add', '.'], { cwd: project });
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', 'commit', '-qm', 'Add the flows'], {
      cwd: project,
    });
  }
  writeFileSync(join(folder, '.config.projects.json'), JSON.stringify({ activeProject: 'first', projects: {} }));
  const own = await startNodeRed({ userDir: folder, settings: { editorTheme: { projects: { enabled: true } } } });
  t.after(() => own.stop());
  const answer = async (id, ...messages) => {
    await own.send(id, ...messages);
    return until(() =>
      own
        .received(`${id}-out`)
        .splice(0)
        .find(({ control }) => control?.measured),
    );
  };
  const open = async (name) => {
    const starts = () => own.log.match(/Started flows/g).length;
    const before = starts();
    const headers = { 'content-type': 'application/json' };
    await fetch(`${own.url}/projects/${name}`, { method: 'PUT', headers, body: '{"active":true}' });
    await until(
      () => starts() > before,
      () => own.log,
    );
  };
  const reading = { topic: 'oven/temperature', payload: 70 };

  // 0.2.0 last sent 30, for the setpoint 75 and the Kp of 2 that messages had set.
  assert.equal((await answer('oven', reading)).payload, 30);
  assert.equal((await answer('fan', { payload: 10 })).payload, 4);
  assert.equal((await answer('tuner', { payload: 'start' }, { payload: 20 })).control.setpoint, 80);
  await open('copy');
  assert.equal((await answer('oven', reading)).control.setpoint, 60);
  await open('first');
  assert.equal((await answer('oven', reading)).payload, 30);
  assert.doesNotMatch(own.log, /Starting afresh/);
});
