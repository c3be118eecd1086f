import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { openEditor, screenshot } from '#support/editor';
import { startNodeRed } from '#support/node-red';

const flow = [
  { id: 'tab', type: 'tab', label: 'Charts' },
  { id: 'other', type: 'tab', label: 'Other' },
  { id: 'fleet', type: 'headroom-chart', z: 'tab', name: 'Fleet', x: 200, y: 100, wires: [] },
  { id: 'queue', type: 'headroom-chart', z: 'tab', name: 'Queue <b>', x: 200, y: 200, wires: [] },
  { id: 'away', type: 'headroom-chart', z: 'other', name: 'Elsewhere', x: 200, y: 100, wires: [] },
];

const decisions = Array.from({ length: 40 }, (_, step) => {
  const [cpu, timestamp, ready] = [10 + step * 3 - (step > 25 ? 45 : 0), step * 10_000, step > 25 ? 2 : 1];
  const forecast = { value: cpu + 15, timestamp: timestamp + 50_000, lower: [cpu + 8], upper: [cpu + 22] };
  const decision = { action: 'none', cpu, upper: 80, lower: 20 };
  return {
    payload: step > 18 ? 2 : 1,
    timestamp,
    smoothed: cpu - 3,
    forecast: step < 7 ? null : forecast,
    fleet: { ready },
    decision,
  };
});

const controls = (run, offset) =>
  Array.from({ length: 30 }, (_, step) => ({
    run,
    payload: 3,
    timestamp: offset + step * 5000,
    consumer: { prefetch: 1 + ((step + offset) % 4) },
    control: {
      setpoint: step < 15 ? 17000 : 10000,
      measured: (step < 15 ? 17000 : 10000) + 900 * Math.sin(step + offset),
    },
  }));

let red, editor, page;
before(async () => {
  red = await startNodeRed();
  await red.deploy(flow, { bare: true });
  editor = await openEditor(red);
  ({ page } = editor);
});
after(async () => {
  await editor?.close();
  await red.stop();
});

const section = (title) => page.locator('.headroom-chart', { hasText: title });
const legends = (title) => section(title).locator('.headroom-legend > *').allTextContents();

async function download(button) {
  const [file] = await Promise.all([page.waitForEvent('download'), button.click()]);
  return readFileSync(await file.path());
}

test('the sidebar comes forward by itself and draws the charts of the open flow', async () => {
  await red.send('fleet', ...decisions);
  await red.send('queue', ...controls('HPA', 0), ...controls('=PID', 1_000_001));
  await red.send('queue', {
    payload: [
      { run: 'HPA', rmse: 1767.524 },
      { run: '<img src=x>', rmse: -0.00025 },
    ],
  });
  await section('Queue').locator('td').first().waitFor();
  await section('Queue').locator('canvas').nth(1).waitFor();

  assert.deepEqual(await page.locator('.headroom-chart > header h4').allTextContents(), ['Fleet', 'Queue <b>']);
  assert.deepEqual(await legends('Fleet'), [
    'CPU %',
    'CPU',
    'aged',
    'forecast',
    'upper threshold',
    'lower threshold',
    'Instances',
    'ready',
    'wanted',
  ]);
  assert.deepEqual(await legends('Queue'), ['Messages/s', 'rate', 'setpoint', 'Prefetch', 'prefetch']);
  assert.deepEqual(await section('Queue').locator('td').allTextContents(), [
    'HPA',
    '1767.5',
    '<img src=x>',
    '-0.00025',
  ]);
  const inked = await section('Fleet')
    .locator('canvas')
    .first()
    .evaluate((canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      return data.filter((red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 2] > red + 100).length;
    });
  assert.ok(inked > 100, 'the CPU line is drawn in blue');
  await screenshot(page, 'chart');
});

test('charts and tables export as CSV, with text kept as text, and as PNG', async () => {
  const [chartCsv, tableCsv] = await section('Queue').getByRole('button', { name: 'CSV' }).all();
  const lines = String(await download(chartCsv)).split('\r\n');
  assert.deepEqual(lines.slice(0, 2), ['run,timestamp,seconds,rate,setpoint,prefetch', 'HPA,0,0,17000,17000,1']);
  assert.equal(lines.length, 61);
  assert.match(lines[31], /^"'=PID",1000001,0,/);
  assert.equal(String(await download(tableCsv)), 'run,rmse\r\nHPA,1767.524\r\n<img src=x>,-0.00025');

  for (const button of await section('Queue').getByRole('button', { name: 'PNG' }).all()) {
    const image = await download(button);
    assert.equal(image.toString('latin1', 1, 4), 'PNG');
    assert.ok(image.readUInt32BE(16) > 100 && image.readUInt32BE(20) > 60 && image.length > 1500);
  }
});

test('a run can be switched off', async () => {
  await section('Queue').getByRole('button', { name: '=PID' }).click();
  const csv = await download(section('Queue').getByRole('button', { name: 'CSV' }).first());
  assert.equal(String(csv).split('\r\n').length, 31);
});

test('history survives a redeploy and a page reload, until it is cleared', async () => {
  await red.deploy(flow, { bare: true });
  await editor.load();
  await page.evaluate(() => RED.sidebar.show('headroom-charts'));
  await section('Fleet').locator('canvas').nth(1).waitFor();
  await section('Fleet').getByRole('button', { name: 'Clear' }).click();
  await section('Fleet').getByText('No data yet').waitFor();
  assert.equal(await section('Queue').locator('canvas').count(), 2);
  assert.deepEqual(editor.complaints, []);
});
