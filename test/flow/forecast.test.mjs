import assert from 'node:assert/strict';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { example, startNodeRed, tap } from '#support/node-red';
import { heatDemand, seriesOf } from '#support/sensors';
import { until } from '#support/wait';

const HOUR = 3_600_000;
const START = Date.UTC(2026, 5, 1);
const LAST_SAVED_SECOND = 1_798_877_160;
const TYPES = ['forecast', 'arima', 'aging'];
const userDir = mkdtempSync(join(tmpdir(), 'headroom-'));
const settings = { contextStorage: { default: { module: 'memory' }, disk: { module: 'localfilesystem' } } };
const env = { TZ: 'America/New_York' };
const stateFile = (id) => join(userDir, 'headroom', `${id}.state`);

let red;
before(async () => (red = await startNodeRed({ userDir, settings, env })));
after(async () => {
  await red?.stop();
  rmSync(userDir, { recursive: true, force: true });
});

const node = (id, type, rest) => ({ id, type: `headroom-${type}`, ...rest, wires: [['out']] });
const ramp = (from, length, rest) => Array.from({ length }, (_, step) => ({ payload: from + step, ...rest }));
async function last(id, ...messages) {
  await red.send(id, ...messages);
  return (await red.take('out', messages.length)).at(-1);
}

test('a sample, an array and a history in either form give the same forecast', async () => {
  await red.deploy([node('f', 'forecast', { horizon: 24, property: 'payload.t' })]);
  const values = seriesOf('room', 200).map((value, step) => (step % 17 === 5 ? null : value));
  const timed = values.map((value, step) => ({ value, timestamp: new Date(START + step * HOUR).toISOString() }));
  const timestamp = START + 199 * HOUR;
  const messages = [
    { payload: { t: values } },
    { payload: { t: timed } },
    { payload: { t: String(values[199]) }, history: values.slice(0, -1), topic: 'plain' },
    { payload: { t: values[199] }, history: timed.slice(0, -1), timestamp, topic: 'timed', mine: 1 },
  ];
  await red.send('f', ...messages);
  const answers = await red.take('out', 4);
  for (const { forecast } of answers) {
    assert.deepEqual([forecast.periods, forecast.unusual, forecast.reaches], [[24], false, null]);
    assert.ok(forecast.values.every((value, step) => Math.abs(value - answers[0].forecast.values[step]) < 0.1));
  }
  const { forecast, payload, mine } = answers[3];
  assert.deepEqual(
    [forecast.timestamp, forecast.interval, payload, mine],
    [timestamp + 24 * HOUR, 3600, messages[3].payload, 1],
  );
  assert.equal((await red.status('f', /cycle 24 h · timed/)).fill, 'green');
});

test('each field of an object is a series, with gaps, a history of rows, and times in seconds', async () => {
  await red.deploy(TYPES.map((type) => node(`fields-${type}`, type, { horizon: 2 })));
  const row = (step) => ({ time: START / 1000 + 60 * step, temperature: 20 + step, humidity: 90 - step, name: 'a' });
  const history = Array.from({ length: 20 }, (_, step) => (step === 5 ? 'unavailable' : row(step)));
  for (const type of TYPES) {
    const id = `fields-${type}`;
    const messages = [
      { payload: row(20), history },
      { payload: 'unavailable' },
      { payload: { ...row(21), temperature: 'unknown' } },
    ];
    await red.send(id, ...messages.map((msg) => ({ ...msg, topic: 'room' })));
    const answers = await red.take('out', 3);
    assert.deepEqual(
      answers.map(({ topic, payload, timestamp }) => [topic, payload, (timestamp - START) / 60_000]),
      [
        ['room/temperature', 40, 20],
        ['room/humidity', 70, 20],
        ['room/humidity', 69, 21],
      ],
    );
    const results = answers.map(({ forecast, smoothed }) => smoothed ?? Math.round(forecast.value));
    assert.deepEqual(results, type === 'aging' ? [40, 70, 69.5] : [42, 68, 67]);

    await red.send(id, { topic: 'room', reset: true });
    const { forecast, smoothed } = await last(id, { topic: 'room', payload: { humidity: 5 } });
    assert.equal(smoothed ?? forecast?.value, type === 'arima' ? undefined : 5);
  }
  assert.deepEqual(red.errors(), []);
});

test('Min, Max and Sensitivity apply', async () => {
  await red.deploy([
    node('bounded', 'forecast', { min: -5, max: 12 }),
    ...['low', 'high'].map((sensitivity) => node(sensitivity, 'forecast', { sensitivity })),
  ]);
  const [rising, falling] = [ramp(1, 10), ramp(1, 10).reverse()].map((all) => all.map(({ payload }) => payload));
  assert.equal(Math.max(...(await last('bounded', { payload: rising })).forecast.upper), 12);
  assert.equal((await last('bounded', { payload: falling })).forecast.value, -5);

  const history = seriesOf('noise', 600);
  const firstUnusual = async (id) => {
    const arrays = Array.from({ length: 12 }, (_, at) => ({ payload: [...history, 22 + 2 * at] }));
    await red.send(id, ...arrays);
    return (await red.take('out', arrays.length, 60)).findIndex(({ forecast }) => forecast.unusual);
  };
  const [low, high] = [await firstUnusual('low'), await firstUnusual('high')];
  assert.ok(high >= 0 && low > high, `low at ${low}, high at ${high}`);
});

test('arima uses regressors in an array, a history and single samples, and keeps them over a deploy', async () => {
  const flow = [node('heat', 'arima', { horizon: 12, order: '2,1,1' })];
  await red.deploy(flow);
  const { demand, outdoor } = heatDemand(212, 3);
  const timed = demand.slice(0, 200).map((value, step) => ({ value, timestamp: START + step * HOUR }));
  const sample = (step) => ({ payload: demand[step], regressors: { outdoor: outdoor.slice(step) } });
  const check = ({ forecast }) => {
    assert.ok(Math.abs(forecast.coefficients.outdoor + 2) < 0.1);
    assert.ok(forecast.values.every((value, step) => Math.abs(value - demand[200 + step]) < 1.5));
  };
  check(await last('heat', { payload: demand.slice(0, 200), regressors: { outdoor } }));
  const newestFirst = [...outdoor.slice(0, 200).reverse(), ...outdoor.slice(200)];
  check(await last('heat', { payload: timed.toReversed(), regressors: { outdoor: newestFirst } }));
  await last('heat', { payload: demand[197], history: demand.slice(0, 197), regressors: { outdoor } });
  await last('heat', { payload: demand[198], regressors: { outdoor: outdoor[198] } });
  await red.deploy(flow);
  check(await last('heat', sample(199)));

  await red.send('heat', { payload: demand, regressors: { outdoor: 4 } });
  assert.match((await red.next('catch')).error.message, /regressors.outdoor must have a value for each of the 212/);
});

test('topics are apart and in order, until one is reset', async () => {
  await red.deploy([node('f', 'forecast', { limit: 220 })]);
  const messages = Array.from({ length: 2000 }, (_, at) => ({
    topic: at % 10,
    payload: (at % 10) + Math.floor(at / 10),
    at,
  }));
  await red.send('f', ...messages);
  const answers = await red.take('out', 2000, 120);
  assert.ok(answers.every(({ at }, index) => at === index));
  for (const { topic, forecast } of answers.slice(-10)) {
    assert.deepEqual([Math.round(forecast.value), forecast.reaches !== null], [214 + topic, topic >= 6]);
  }
  await red.send('f', { reset: true, topic: 1, payload: Date.now() });
  assert.equal((await last('f', { topic: 1, payload: 7 })).forecast.value, 7);
  assert.equal(Math.round((await last('f', { topic: 2, payload: 202 })).forecast.value), 217);
});

test("a daily cycle moves with the clocks of Node-RED's time zone", async () => {
  await red.deploy([node('f', 'forecast', { horizon: 24 })]);
  const change = Date.UTC(2026, 2, 8, 7);
  const isOpen = (timestamp) => {
    const hour = (timestamp / HOUR + (timestamp < change ? -5 : -4)) % 24;
    return hour >= 9 && hour < 17;
  };
  const at = (hours) => ({ timestamp: change + hours * HOUR, value: isOpen(change + hours * HOUR) ? 40 : 10 });
  const { forecast } = await last('f', { payload: Array.from({ length: 240 }, (_, step) => at(step - 243)) });
  assert.deepEqual(
    forecast.values.map(Math.round),
    forecast.values.map((_, step) => at(step - 3).value),
  );
});

test('after a crash of its thread, the node says so and goes on from its last save', async () => {
  const flow = [node('crashing', 'forecast')];
  await red.deploy(flow);
  await last('crashing', ...ramp(1, 20));
  await red.evaluate(() => void process.once('worker', (worker) => (globalThis.forecastWorker = worker)));
  await red.deploy(flow);
  await red.status('crashing', /1 series kept/);
  await red.evaluate(() => globalThis.forecastWorker.terminate());
  assert.equal(Math.round((await last('crashing', { payload: 21 })).forecast.value), 36);
  await until(() => /continues from its last save/.test(red.log), 'the warning');
});

test('bytes are forecast, and the clock and bad input are refused by name', async () => {
  await red.deploy(TYPES.map((type) => node(`bytes-${type}`, type)));
  for (const type of TYPES) {
    const { forecast, smoothed } = await last(`bytes-${type}`, ...ramp(4e12, 10));
    assert.equal(Math.round((forecast?.value ?? smoothed) - 4e12), forecast ? 24 : 8);
    await red.send(`bytes-${type}`, { payload: Date.now() });
    assert.match((await red.next('catch')).error.message, /^Send a measurement/);
  }
  const refusals = [
    [{ payload: 1, timestamp: 'noon' }, /msg.timestamp must be a Unix time or an ISO date/],
    [{ payload: 1, history: [{ timestamp: 1, value: true }] }, /msg.history\[0\].value must be a number/],
    [{ payload: 1, history: [{ value: 1 }] }, /msg.history\[0\].timestamp/],
    [{ payload: [null, null] }, /only gaps/],
  ];
  for (const [msg, pattern] of refusals) {
    await red.send('bytes-forecast', msg);
    assert.match((await red.next('catch')).error.message, pattern);
  }
});

test('series survive a restart; those of 0.1.0 and 0.2.0 open; damaged ones are set aside', async () => {
  await red.deploy([
    ...TYPES.flatMap((type) => [node(`kept-${type}`, type), node(`damaged-${type}`, type)]),
    ...['arima', 'aging'].map((type) => node(`old-${type}`, type, { store: 'disk' })),
    ...TYPES.map((type) => node(`released-${type}`, type)),
  ]);
  for (const type of TYPES) for (const id of [`kept-${type}`, `damaged-${type}`]) await last(id, ...ramp(1, 20));
  await red.stop();

  for (const type of TYPES) {
    const file = stateFile(`damaged-${type}`);
    writeFileSync(file, readFileSync(file, 'utf8').replace(/"(values|level)"/, '"other"'));
  }
  const old = { arima: { values: [1, 2, 3, 4, 5, 6, 7], samples: 7, intervals: [], time: 5 }, aging: { level: 4 } };
  mkdirSync(join(userDir, 'context/tab'), { recursive: true });
  for (const [type, series] of Object.entries(old)) {
    const state = { version: 1, property: 'payload', entries: [['', { series, run: '', seen: 5 }]] };
    writeFileSync(join(userDir, `context/tab/old-${type}.json`), JSON.stringify({ state }));
  }
  for (const type of TYPES) copyFileSync(`test/fixtures/0.2.0/forecast/${type}.state`, stateFile(`released-${type}`));
  red = await startNodeRed({ userDir, settings, env });

  // 0.2.0 saved 120 hours of this room. The next hour is at 20 °C, and so is the one a day later.
  const odd = { topic: 'room', payload: 45, timestamp: START + 120 * HOUR };
  const { forecast: released } = await last('released-forecast', { ...odd });
  assert.deepEqual([released.periods, Math.round(released.expected), released.unusual], [[24], 20, true]);
  assert.equal(Math.round(released.usual), 20);
  assert.equal((await last('released-arima', { ...odd, payload: 20 })).forecast.interval, 3600);
  assert.equal(Math.round((await last('released-aging', { ...odd })).smoothed), 32);

  const result = async (id, payload) => {
    const { forecast, smoothed } = await last(id, { payload });
    return smoothed ?? (forecast && Math.round(forecast.value));
  };
  for (const [at, type] of TYPES.entries()) {
    assert.equal(Math.round(await result(`kept-${type}`, 21)), [36, 36, 20][at]);
    assert.equal(await result(`damaged-${type}`, 21), [21, null, 21][at]);
    assert.ok(existsSync(join(userDir, 'headroom', `damaged-${type}.damaged`)));
  }
  assert.deepEqual([await result('old-arima', 8), await result('old-aging', 8), red.errors()], [23, 6, []]);
  assert.equal(red.log.match(/saved state is damaged/g).length, 3);
});

test("a device's uptime stays in milliseconds over a deploy, and a series that 0.2.0 saved in seconds goes on", async () => {
  const kinds = ['forecast', 'arima'];
  const flow = kinds.flatMap((type) => ['uptime', 'seconds'].map((name) => node(`${name}-${type}`, type)));
  const hours = (from, length) => ramp(from, length).map(({ payload }) => ({ payload, timestamp: payload * HOUR }));
  for (const type of kinds)
    copyFileSync(`test/fixtures/0.2.0/forecast/${type}-in-seconds.state`, stateFile(`seconds-${type}`));
  for (const from of [160, 190]) {
    await red.deploy(flow);
    for (const type of kinds) {
      const { forecast } = await last(`uptime-${type}`, ...hours(from, 30));
      assert.deepEqual([forecast.interval, forecast.timestamp], [3600, (from + 29 + 15) * HOUR], type);
    }
  }

  // 0.2.0 saved the values 1 to 30, a minute apart.
  for (const type of kinds) {
    const { forecast } = await last(`seconds-${type}`, { payload: 31, timestamp: LAST_SAVED_SECOND + 60 });
    assert.deepEqual([forecast.interval, Math.round(forecast.value)], [60, 46], type);
  }
});

test('the examples raise their alerts', async () => {
  const alerts = async (name, ...patterns) => {
    const flow = example(`Sensors/${name}`);
    const idOf = (label) => flow.find((node) => node.name === label).id;
    const alerting = flow.filter(({ wires }) => wires?.flat().includes(idOf('Alert')));
    for (const { id } of alerting) tap(flow, id, 'alert');
    await red.deploy(flow);
    await red.send(idOf('Start'));
    const texts = () => red.received('alert').map(({ payload, alarm }) => alarm?.text ?? String(payload));
    for (const pattern of patterns) await until(() => texts().some((text) => pattern.test(text)), String(pattern), 60);
  };
  await alerts('MQTT sensor forecast', /^sensors\/freezer-2 is at -1[3-7]/);
  await alerts('Forecast a sensor', /^room is behaving unusually: it is at 28/, /^tank .*limit of 5/);
});
