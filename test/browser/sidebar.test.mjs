// The sidebar's instances, decisions and parked messages: real processes and a real RabbitMQ, behind adminAuth.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { openEditor, screenshot } from '#support/editor';
import { adminAuth, headersOf, tokenOf } from '#support/login';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

const MARKUP = '<img src=x><b>bold</b>';

let rabbit, red;
const editors = {};

before(async () => {
  rabbit = await startRabbit();
  red = await startNodeRed({ settings: { adminAuth } });
  const service = `require('http').createServer((_, response) => response.end()).listen(process.env.PORT, '127.0.0.1');`;
  writeFileSync(join(red.userDir, 'service.js'), `${service} console.log('${MARKUP}');`);
  await rabbit.fill('jobs', 2, { body: (at) => `${MARKUP} ${at}` });

  const fail = `msg.error = { message: '${MARKUP} failed' }; return { ...msg, statusCode: 422, payload: '${MARKUP} is not valid' };`;
  const flow = [
    {
      id: 'fleet',
      type: 'headroom-fleet',
      name: 'Shop <i>',
      command: `"${process.execPath}" service.js`,
      warmupSeconds: 0,
    },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', y: 60, wires: [[], []] },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', interval: 1, y: 140, wires: [[]] },
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    {
      id: 'consumer',
      type: 'headroom-consumer',
      broker: 'broker',
      queue: 'jobs',
      y: 220,
      wires: [['fail', 'got'], []],
    },
    { id: 'fail', type: 'function', func: fail, outputs: 1, x: 400, y: 220, wires: [['park']] },
    { id: 'park', type: 'headroom-ack', action: 'park', x: 560, y: 220, wires: [] },
    { id: 'other', type: 'tab', label: 'Other' },
  ];
  await red.deploy(flow, { headers: await headersOf(red, 'admin') });
  for (const user of ['reader', 'admin']) {
    editors[user] = await openEditor(red, { token: await tokenOf(red, user) });
    await editors[user].page.evaluate(() => {
      RED.workspaces.show('tab');
      RED.sidebar.show('headroom-charts');
    });
  }
});
after(async () => {
  for (const editor of Object.values(editors)) await editor.close();
  await red?.stop();
  await rabbit?.stop();
});

const section = (user, kind) => editors[user].page.locator(`.headroom-${kind}`);

test("a fleet's instances are listed with their state, CPU, age and last output", async () => {
  await red.status('allocator', /^1 ready/, 60);
  await red.send('allocator', { payload: 2, decision: { reason: `=${MARKUP}`, readings: { cpu: 93 } } });
  const instances = section('reader', 'instances');
  const rows = async () => (await instances.innerText()).match(/ready\s+[\d.]+ %\s+\d+ s\s+<img src=x>/g) ?? [];
  await until(async () => (await rows()).length === 2, 'two ready instances', 60);
  assert.equal(await instances.locator('h4').innerText(), 'Instances: Shop <i>');
});

test('the decisions are listed without a chart, and export as CSV', async () => {
  const decisions = section('reader', 'decisions');
  await decisions.getByText('1 → 2').waitFor();
  assert.match(await decisions.innerText(), /=<img src=x><b>bold<\/b>\s+cpu 93/);

  const download = editors.reader.page.waitForEvent('download');
  await decisions.getByRole('button', { name: 'CSV' }).click();
  const csv = readFileSync(await (await download).path(), 'utf8');
  assert.match(csv, /\r\n\d{4}-\d\d-\d\dT[\d:.]+Z,1,2,"'=<img src=x><b>bold<\/b>",false,,93$/);
});

test('parked messages are listed with their reasons, and only a user who may write puts them back', async () => {
  await red.take('got', 2);
  for (const user of ['reader', 'admin']) {
    await section(user, 'parked').getByText(`${MARKUP} 1`).waitFor();
    assert.equal(await section(user, 'parked').getByText(`${MARKUP} failed`).count(), 2);
    assert.equal(await editors[user].page.locator('.headroom-sidebar img').count(), 0);
  }
  await screenshot(editors.admin.page, 'sidebar');

  await section('reader', 'parked').getByRole('button', { name: 'Put back' }).click();
  await editors.reader.page.getByText('Log in as a user who may deploy flows').waitFor();
  assert.equal(red.received('got').length, 0);

  await section('admin', 'parked').getByRole('button', { name: 'Put back' }).click();
  const again = await red.take('got', 2);
  assert.deepEqual(again.map(({ payload }) => String(payload)).sort(), [`${MARKUP} 0`, `${MARKUP} 1`]);
});

test('one parked message is read whole, edited and retried, and another is deleted', async () => {
  const parked = section('admin', 'parked');
  const item = (text) => parked.locator('li').filter({ hasText: text });
  const headers = await headersOf(red, 'admin');
  const count = async () =>
    (await (await fetch(`${red.url}/headroom/nodes/parked/consumer?limit=0`, { headers })).json()).count;
  await until(async () => (await count()) === 2);

  await item(`${MARKUP} 0`).getByRole('button', { name: 'Open' }).click();
  assert.equal(await parked.getByLabel('Body').inputValue(), `${MARKUP} 0`);
  await parked.locator('pre').getByText(`${MARKUP} is not valid`).waitFor();
  assert.equal(await parked.locator('img').count(), 0);
  await screenshot(editors.admin.page, 'parked-message');
  await parked.getByLabel('Body').fill('mended');
  await parked.getByRole('button', { name: 'Save and retry' }).click();
  assert.equal(String((await red.next('got')).payload), 'mended');

  await item('mended').waitFor();
  // A list that is drawn again between the two clicks asks again.
  const remove = () =>
    item(`${MARKUP} 1`)
      .getByRole('button', { name: /^Delete/ })
      .dblclick({ timeout: 5000 })
      .catch(() => {});
  await until(async () => (await remove(), await count()) === 1, 'one to be deleted', 90);

  await red.send('consumer', { payload: 'stop' });
  await parked.getByText('The parked messages cannot be listed. The consumer is stopped.').waitFor();
});

test('another flow shows none of them', async () => {
  const { page, complaints } = editors.admin;
  await page.evaluate(() => RED.workspaces.show('other'));
  await page.getByText('This flow has no deployed chart').waitFor();
  assert.equal(await page.locator('.headroom-section').count(), 0);
  assert.deepEqual(complaints, []);
});
