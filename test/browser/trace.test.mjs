import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openDialog, openEditor, screenshot } from '#support/editor';
import { idOf, press } from '#support/experiments';
import { example, root, startNodeRed, tap } from '#support/node-red';
import { until } from '#support/wait';

const fixture = (name) => join(root, 'test/fixtures/traces', `${name}.csv`);

test('a file is picked or dropped, previewed, narrowed to one series, and replayed under every policy', async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const flow = example('Lab/Replay my own trace');
  tap(flow, idOf(flow, 'score'), 'rows');
  await red.deploy(flow);
  const { page, complaints, close } = await openEditor(red);
  t.after(close);
  const preview = page.locator('.headroom-trace-preview');
  const drop = async (text) => {
    const dataTransfer = await page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], '../My export.csv'));
      return transfer;
    }, text);
    await page.dispatchEvent('.headroom-trace-drop', 'drop', { dataTransfer });
  };
  const saveAndReplay = async (rowCount) => {
    await page.click('#node-dialog-ok');
    await page.waitForSelector('.red-ui-tray', { state: 'detached' });
    await red.deploy(await page.evaluate(() => RED.nodes.createCompleteNodeSet()), { bare: true });
    await press(red, flow);
    return until(() => red.received('rows').find(({ payload }) => payload.length === rowCount)?.payload);
  };
  await openDialog(page, idOf(flow, 'load'));

  await drop(readFileSync(fixture('mistyped-year'), 'utf8'));
  await preview.getByText(/^Correct or delete line 12/).waitFor();
  assert.match(await page.inputValue('#node-input-file'), /^headroom\/traces\/My-export-\w{8}\.csv$/);

  await drop('time,<img src=x onerror=alert(1)>\n08:00,1\n08:05,2');
  await preview.getByText('<img src=x onerror=alert(1)>').waitFor();
  assert.equal(await preview.locator('img').count(), 0);

  await page.setInputFiles('.headroom-trace-drop input', fixture('locust-full'));
  await preview.getByText(/^Set the Series/).waitFor();
  await preview.getByRole('button', { name: 'Aggregated' }).click();
  await preview.getByText(/^Set the Column/).waitFor();
  const chosen = preview.getByRole('button', { name: 'Aggregated' });
  await chosen.hover();
  assert.equal(await chosen.evaluate((button) => getComputedStyle(button).color), 'rgb(255, 255, 255)');
  await screenshot(page, 'trace-question');
  await preview.getByRole('button', { name: 'load: Requests/s' }).click();
  await preview.getByText('Plays 2 values in 2 min, up to 960 clients.').waitFor();
  await screenshot(page, 'trace-preview');

  const rows = await saveAndReplay(4);
  assert.deepEqual(
    rows.map(({ run }) => run),
    ['Planner', 'HPA', 'Eliot', 'Proliot'],
  );
  assert.equal(rows.filter(({ mark }) => mark === 'best').length > 0, true);
  // From a cold start, two instances would lose most of this load.
  assert.ok(
    rows.every(({ lostDemand, instanceHours }) => lostDemand < 5 && instanceHours < 1),
    JSON.stringify(rows),
  );

  await openDialog(page, idOf(flow, 'load'));
  await drop('time,load\n08:00,1\n08:01,2');
  await page.waitForFunction(() => $('#node-input-file').val().includes('My-export'));
  const both = await saveAndReplay(8);
  assert.deepEqual(
    [both[0].run, both[4].run],
    [
      'Planner · CSV file locust-full.csv, Column Requests/s, Series Aggregated',
      'Planner · CSV file My-export.csv, Column not set, Series not set',
    ],
  );
  assert.deepEqual(complaints, []);
});
