// The alarm node in a real Node-RED: alone, after forecast, and over restarts.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { scratchFolder } from '#support/install';
import { example, startNodeRed, tap } from '#support/node-red';
import { seriesOf } from '#support/sensors';
import { until } from '#support/wait';

const userDir = scratchFolder();
let red;
before(async () => (red = await startNodeRed({ userDir })));
after(() => red?.stop());

const START = Date.UTC(2024, 0, 1);
const alarmNode = (id, settings) => ({ id, type: 'headroom-alarm', wires: [['events'], ['rows']], ...settings });
const history = (topic, values) =>
  values.map((payload, step) => ({ topic, payload, timestamp: START + step * 300_000 }));
const named = ({ topic, alarm }) => `${topic} ${alarm.kind} ${alarm.event}`;
const take = async (count) => (await red.take('events', count)).map(named);
const overview = async (id) => (await fetch(`${red.url}/headroom/nodes/alarms/${id}`)).json();

async function listed(...wanted) {
  const shown = () =>
    red
      .received('rows')
      .at(-1)
      ?.payload.map(({ topic, kind, state }) => `${topic} ${kind} ${state}`);
  await until(
    () => shown()?.sort().join() === wanted.join(),
    () => `the rows ${wanted}, but they are ${shown()}`,
  );
}

test('an event is the message that caused it, and commands move the alarm through the list', async () => {
  await red.deploy([alarmNode('a', { high: -15, delay: 0 }), { id: 'metrics', type: 'headroom-metrics', wires: [] }]);
  await red.send('a', { topic: 'freezer-2', payload: -9.5, timestamp: START / 1000, site: 'north' });
  const { site, payload, alarm } = await red.next('events');
  assert.deepEqual([site, payload, alarm.since], ['north', -9.5, START]);
  assert.equal(alarm.text, 'freezer-2 is at -9.5, above its limit of -15.');
  await listed('freezer-2 high unacknowledged');
  await red.status('a', /^1 alarm · freezer-2 high$/);
  const scraped = await (await fetch(`${red.url}/headroom/metrics`)).text();
  assert.match(scraped, /headroom_alarm_listed\{node="a".*kind="high",state="unacknowledged"\} 1/);
  assert.match(scraped, /headroom_alarm_events_total\{node="a".*kind="high",event="raised"\} 1/);

  await red.send('a', { topic: 'freezer-2', shelve: 0.1 });
  assert.deepEqual(await take(2), ['freezer-2 high shelved', 'freezer-2 high raised']);
  await red.send('a', { topic: 'freezer-2', payload: -20 });
  await listed('freezer-2 high cleared');
  await red.send('a', { topic: 'freezer-2', kind: 'high', acknowledge: true, payload: Date.now() });
  assert.deepEqual(await take(2), ['freezer-2 high cleared', 'freezer-2 high acknowledged']);
  await listed();

  await red.send('a', { shelve: 'long' }, { shelve: 60 }, { acknowledge: true, kind: 'hot' }, { payload: [1, 2] });
  const errors = (await red.take('catch', 4)).map(({ error }) => error.message).join('\n');
  assert.match(errors, /msg.shelve must be from 0.*\n.*no such alarm.*\n.*msg.kind must be one of.*\nSend one sample/);
});

test('each field of an object has its own limits, and "unavailable" is silence', async () => {
  const limits = '{ "+/humidity": { "high": 70 }, "cellar/temperature": { "low": 5, "silentAfter": 0.1 } }';
  await red.deploy([alarmNode('b', { limits })]);
  // They go together, so that the silence cannot begin between them.
  await red.send(
    'b',
    { topic: 'cellar', payload: { temperature: 4, humidity: 80, mode: 'auto' } },
    { topic: 'cellar', kind: 'high', acknowledge: true },
    { topic: 'cellar/temperature', payload: 'unavailable' },
  );
  assert.deepEqual(await take(2), ['cellar/temperature low raised', 'cellar/humidity high raised']);
  assert.deepEqual(await take(1), ['cellar/humidity high acknowledged']);
  const silent = await red.next('events');
  assert.deepEqual([named(silent), silent.payload], ['cellar silent raised', silent.alarm.text]);
  await red.send('b', { topic: 'cellar/humidity', reset: true });
  assert.deepEqual(await take(1), ['cellar/humidity high cleared']);
  await listed('cellar silent unacknowledged', 'cellar/temperature low unacknowledged');

  // An inject node's topic is empty by default.
  await red.send('b', { topic: '', acknowledge: true });
  await listed('cellar silent acknowledged', 'cellar/temperature low acknowledged');
  await red.send('b', { topic: 'cellar', reset: true });
  await listed();
});

test('after forecast, a draining tank is predicted and then low, and a spike is unusual', async () => {
  const forecast = { id: 'forecast', type: 'headroom-forecast', horizon: 48, wires: [['c']] };
  await red.deploy([forecast, alarmNode('c', { limits: { tank: { low: 10 } } })]);
  const noise = seriesOf('noise', 700);
  await red.send(
    'forecast',
    ...history(
      'tank',
      noise.slice(0, 230).map((value, step) => 90 - 0.4 * step + (value - 20) / 5),
    ),
  );
  assert.deepEqual(await take(3), ['tank predicted raised', 'tank low raised', 'tank predicted cleared']);

  await red.send('forecast', ...history('room', noise.with(600, 45)));
  const [raised, cleared] = await red.take('events', 2);
  assert.deepEqual([named(raised), named(cleared)], ['room unusual raised', 'room unusual cleared']);
  assert.match(
    raised.alarm.text,
    /^room is behaving unusually: it is at 45, where about (19|20)[\d.]* was expected\.$/,
  );
});

test('after forecast, a device that stops is one silent alarm', async () => {
  await red.deploy([
    { id: 'forecast', type: 'headroom-forecast', wires: [['plugs']] },
    // The fields come from the forecast's thread one by one, and must all arrive in the first half of this time.
    alarmNode('plugs', { silentAfter: 5 }),
  ]);
  await red.send('forecast', { topic: 'plug', payload: { power: 40, voltage: 230, current: 0.17 } });
  await listed('plug silent unacknowledged');
});

test('a tank that will be empty is predicted, although no forecast goes below 0', async () => {
  const forecast = { id: 'forecast', type: 'headroom-forecast', horizon: 48, wires: [['empty']] };
  await red.deploy([forecast, alarmNode('empty', { low: 0 })]);
  const levels = seriesOf('noise', 200).map((value, step) => 90 - 0.4 * step + (value - 20) / 5);
  await red.send('forecast', ...history('oil', levels));
  assert.match(
    (await red.next('events')).alarm.text,
    /^oil is at [\d.]+, and is forecast to reach its limit of 0 in about/,
  );
});

test('alarms and their history survive a restart and a kill, and are not raised again', async () => {
  const saved = () => readdirSync(join(userDir, 'headroom')).includes('d-alarms.state');
  await red.deploy([alarmNode('d', { high: 30, delay: 0 })]);
  await red.send('d', { topic: 'a', payload: 40 });
  await until(saved);

  await red.stop('SIGKILL');
  red = await startNodeRed({ userDir });
  await listed('a high unacknowledged');
  await red.send(
    'd',
    { topic: 'a', payload: 41 },
    { acknowledge: true },
    { topic: 'b', payload: 50 },
    { topic: 'b', shelve: 3600 },
  );
  assert.deepEqual(await take(3), ['a high acknowledged', 'b high raised', 'b high shelved']);

  await red.stop();
  red = await startNodeRed({ userDir });
  await listed('a high acknowledged', 'b high shelved');
  await red.send('d', { topic: 'a', payload: 42 }, { topic: 'b', payload: 51 }, { topic: 'a', payload: 20 });
  assert.deepEqual(await take(1), ['a high cleared']);
  const events = (await overview('d')).history.map(({ topic, event }) => `${topic} ${event}`);
  assert.deepEqual(events, ['a cleared', 'b shelved', 'b raised', 'a acknowledged', 'a raised']);
});

test('a thousand topics fall silent and are acknowledged together, each once and in order', async () => {
  await red.deploy([alarmNode('g', { silentAfter: 0.1 })]);
  const topics = Array.from({ length: 1000 }, (_, index) => `t${index}`);
  await red.send('g', ...topics.map((topic) => ({ topic, payload: 1 })));
  const raised = await take(1000);
  assert.equal(new Set(raised).size, 1000);
  await red.send('g', { acknowledge: true });
  assert.deepEqual(
    await take(1000),
    raised.map((event) => event.replace('raised', 'acknowledged')),
  );
});

test('a wrong limit stops the node, and says which', async () => {
  await red.deploy([alarmNode('e', { limits: '{ "room": { "hihg": 3 } }' }), alarmNode('f', { high: 1, low: 2 })]);
  await red.status('e', /Limits by topic: "room" may have high/);
  await red.status('f', /Low must be below High/);
});

test('the example raises one alarm for each of its incidents', async () => {
  const flow = example('Sensors/Raise alarms');
  tap(flow, flow.find(({ type }) => type === 'headroom-alarm').id, 'events');
  await red.deploy(flow);
  await red.send(flow.find(({ name }) => name === 'Start').id);
  assert.deepEqual(await take(5), [
    'freezer high raised',
    'freezer high cleared',
    'room unusual raised',
    'room unusual cleared',
    'room stuck raised',
  ]);
  assert.deepEqual(red.errors(), []);
});
