// An operator at work: in the editor's sidebar, and on the page for FlowFuse Dashboard that the docs ship.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { installDashboard } from '#support/dashboard';
import { openEditor, screenshot } from '#support/editor';
import { root, startNodeRed, tap } from '#support/node-red';
import { seriesOf } from '#support/sensors';
import { until } from '#support/wait';

const MARKUP = '<img src=x><b>bold</b>';

let red, editor;
before(async () => {
  const nodesDir = [join(root, 'test/support/probe'), await installDashboard()];
  red = await startNodeRed({ settings: { nodesDir } });
});
after(async () => {
  await editor?.close();
  await red?.stop();
});

const nextEvent = async () => {
  const { topic, alarm } = await red.next('events');
  return `${topic} ${alarm.kind} ${alarm.event}`;
};

test('the sidebar lists alarms as text, and its buttons acknowledge, shelve and forget', async () => {
  const limits = { door: { silentAfter: 0.1 }, 'freezer-2': { high: -15 } };
  await red.deploy([{ id: 'alarm', type: 'headroom-alarm', name: 'Plant', high: 30, limits, wires: [['events'], []] }]);
  editor = await openEditor(red);
  const { page } = editor;
  await page.evaluate(() => RED.sidebar.show('headroom-charts'));
  const section = page.locator('.headroom-alarms');
  await section.getByText('There are no alarms.').waitFor();

  const samples = [
    ['freezer-2', -9.5],
    [MARKUP, 31],
    ['boiler', 95],
    ['boiler', 20],
    ['door', 0],
  ];
  await red.send('alarm', ...samples.map(([topic, payload]) => ({ topic, payload })));
  await red.take('events', 5);
  const press = (text, name) =>
    section.locator('li', { hasText: text }).getByRole('button', { name, exact: true }).click();
  // The list is drawn again at each change, and a click during that would be lost. So each step waits for its result.
  await section.getByText('silent · unacknowledged').waitFor();
  await press('freezer-2', 'Shelve');
  assert.equal(await nextEvent(), 'freezer-2 high shelved');
  await section.getByText('shelved until').waitFor();
  await press('door', 'Acknowledge');
  assert.equal(await nextEvent(), 'door silent acknowledged');
  await section.getByText('silent · acknowledged').waitFor();
  await section.getByText(`${MARKUP} is at 31`).waitFor();
  assert.equal(await section.locator('img').count(), 0);
  await screenshot(page, 'alarms-sidebar');

  await press('door', 'Forget sensor');
  assert.equal(await nextEvent(), 'door silent cleared');
  await section.getByText('silent · acknowledged').waitFor({ state: 'detached' });
  await press('freezer-2', 'Unshelve');
  assert.equal(await nextEvent(), 'freezer-2 high raised');
  await section.getByText('shelved until').waitFor({ state: 'detached' });
  await section.getByRole('button', { name: 'Acknowledge all' }).click();
  await red.take('events', 3);
  await until(async () => (await section.locator('li[data-state=acknowledged]').count()) === 2);

  await section.getByRole('button', { name: 'History' }).click();
  await section.getByText('The high alarm of freezer-2 was shelved for 60 min.').waitFor();
  assert.deepEqual(editor.complaints, []);
});

test("the operator's page shows forecasts and alarms, and its buttons reach the alarm node", async () => {
  const flow = JSON.parse(readFileSync(join(root, 'docs/operator-page.json'), 'utf8'));
  const [forecast, alarm, chart] = ['headroom-forecast', 'headroom-alarm', 'ui-chart'].map((type) =>
    flow.find((node) => node.type === type),
  );
  assert.ok(!flow.some(({ type }) => type === 'function'));
  alarm.limits = '{ "freezer": { "high": -15 }, "<img src=x><b>bold</b>": { "high": 0 } }';
  tap(flow, alarm.id, 'events');
  tap(flow, chart.id, 'drawn');
  await red.deploy(flow);

  editor ??= await openEditor(red);
  const { page } = editor;
  await editor.load();
  const invalid = await page.evaluate(() =>
    RED.nodes
      .filterNodes({})
      .filter((node) => !node.valid)
      .map((node) => node.name),
  );
  assert.deepEqual(invalid, []);
  await page.evaluate((id) => RED.workspaces.show(id), alarm.z);
  await screenshot(page, 'operator-flow');

  const start = Date.now() - 400 * 900_000;
  const history = (topic, values) =>
    values.map((payload, step) => ({ topic, payload, timestamp: start + step * 900_000 }));
  const freezer = seriesOf('noise', 400).map((value, step) => value / 5 - (step < 395 ? 24 : 13));
  await red.send(
    forecast.id,
    ...history('freezer', freezer),
    ...history('room 1.2', seriesOf('room', 400, { day: 96 })),
  );
  await red.send(forecast.id, { topic: MARKUP, payload: 1 });
  assert.deepEqual([await nextEvent(), await nextEvent()], ['freezer high raised', `${MARKUP} high raised`]);

  await page.goto(`${red.url}/dashboard/operator`);
  await page.getByRole('cell', { name: 'room 1.2', exact: true }).click();
  const isRoom = ({ payload }) => payload[0]?.series === 'room 1.2';
  const { payload: points } = await until(() => red.received('drawn').find(isRoom));
  const count = (name) => points.filter(({ series, x, y }) => series === name && x > start && y > 10 && y < 30).length;
  assert.deepEqual(['room 1.2', 'forecast', 'lower', 'upper'].map(count), [144, 72, 72, 72]);
  await page.locator('.nrdb-ui-chart canvas').waitFor();

  const row = (text) => page.getByRole('row').filter({ hasText: text });
  await row('freezer is at').getByRole('button', { name: 'Acknowledge' }).click();
  assert.equal(await nextEvent(), 'freezer high acknowledged');
  await row('freezer is at').getByRole('cell', { name: 'acknowledged', exact: true }).waitFor();
  await row('freezer is at').getByRole('button', { name: 'Acknowledge' }).waitFor({ state: 'detached' });
  await row(`${MARKUP} is at 1`).getByRole('button', { name: 'Shelve' }).click();
  assert.equal(await nextEvent(), `${MARKUP} high shelved`);
  await row(`${MARKUP} is at 1`).getByRole('cell', { name: 'shelved', exact: true }).waitFor();
  await page.getByRole('button', { name: 'Acknowledge' }).waitFor({ state: 'detached' });
  assert.equal(await page.locator('table img').count(), 0);
  await screenshot(page, 'operator-page');
  assert.deepEqual(red.errors(), []);
});
