// The dialogs of the PIDs and the tuner.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { openDialog, openEditor, screenshot } from '#support/editor';
import { idOf, press } from '#support/experiments';
import { example, startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

const [rooms, tank, queue, api] = [
  'Control/Heat three rooms',
  'Control/Hold a temperature',
  'Control/Tune then control',
  'Messaging/Call an API without flooding it',
].map(example);

let red, editor, page;
before(async () => {
  red = await startNodeRed();
  await red.deploy([...tank, ...queue, ...api, ...rooms], { bare: true });
  editor = await openEditor(red);
  ({ page } = editor);
});
after(async () => {
  await editor?.close();
  await red?.stop();
});

const field = (key) => page.locator(`.red-ui-tray [data-setting="${key}"]`).locator('input, select');
const offered = (key) =>
  field(key).evaluate((select) => [...select.options].filter((o) => !o.hidden).map((o) => o.value));

async function closeDialog(button) {
  await page.click(`#node-dialog-${button}`);
  await page.waitForSelector('.red-ui-tray', { state: 'detached' });
}

test('tuned gains show in the dialog, can be dropped, and are written into the flow by Done', async () => {
  const pid = idOf(tank, 'pid');
  await press(red, queue);
  await press(red, tank);
  await press(red, tank, 'Tune');
  await red.status(idOf(tank, 'tuner'), /^kp /, 90);
  await screenshot(page, 'hold-a-temperature');

  await openDialog(page, pid);
  await page.getByText('These gains were tuned').waitFor();
  assert.ok(Number(await field('kd').inputValue()) > 0);
  await screenshot(page, 'pid-dialog');
  await page.getByText('Go back to the entered gains').click();
  await until(async () => (await field('kp').inputValue()) === '2');
  await closeDialog('cancel');

  await red.send(pid, { gains: { kp: 3.5 } });
  await openDialog(page, pid);
  await page.getByText('These gains were tuned').waitFor();
  await closeDialog('ok');
  assert.equal(await page.evaluate((id) => Number(RED.nodes.node(id).kp), pid), 3.5);
});

test('the dialog shows the setpoint that is in force, and that of each topic', async () => {
  const pid = idOf(tank, 'pid');
  await press(red, tank, '75 °C');
  await red.status(pid, / of 75 /);
  await openDialog(page, pid);
  await page.getByText('This setpoint came in a message').waitFor();
  assert.equal(await field('setpoint').inputValue(), '75');
  await page.getByText('Go back to the entered setpoint').click();
  await red.status(pid, / of 60 /);
  await closeDialog('cancel');

  await page.evaluate((id) => RED.workspaces.show(id), rooms[0].id);
  await press(red, rooms);
  await red.status(idOf(rooms, 'pid'), / of 21 /);
  await press(red, rooms, 'Bath 24 °C');
  await press(red, rooms, 'Break a sensor');
  await red.status(idOf(rooms, 'pid'), /check the sensor/);
  await screenshot(page, 'heat-three-rooms');
  await openDialog(page, idOf(rooms, 'pid'));
  await page.getByText('21 for kitchen; 24 for bath').waitFor();
  await screenshot(page, 'rooms-dialog');
  await closeDialog('cancel');
});

test('a PID that is dragged in suits a real plant, and one from a released flow counts samples', async () => {
  const dragged = await page.evaluate(() => {
    const { defaults } = RED.nodes.getType('headroom-pid');
    return ['timeBase', 'min', 'max', 'rounding'].map((key) => defaults[key].value);
  });
  assert.deepEqual(dragged, ['seconds', 0, 100, 'none']);
  const onOff = await page.evaluate(() => RED.nodes.getType('headroom-onoff').defaults);
  assert.deepEqual([onOff.min.value, onOff.max.value], [0, 100]);

  await page.evaluate((id) => RED.workspaces.show(id), queue[0].id);
  await red.status(idOf(queue, 'tuner'), /^kp /, 90);
  await screenshot(page, 'tune-then-control');
  await openDialog(page, idOf(queue, 'pid'));
  assert.deepEqual([await field('timeBase').inputValue(), await field('max').inputValue()], ['samples', '10']);
  await closeDialog('cancel');
});

test("the tuner's dialog offers only what can work", async () => {
  await openDialog(page, idOf(queue, 'tuner'));
  assert.deepEqual(await offered('method'), ['amigo', 'cohen-coon', 'root-locus']);
  assert.deepEqual(await offered('form'), ['pid', 'pi']);
  await page.click('.red-ui-tray summary');
  await field('method').selectOption('cohen-coon');
  await field('form').selectOption('p');
  await field('method').selectOption('root-locus');
  assert.equal(await field('form').inputValue(), 'pid');

  await field('plant').selectOption('process');
  assert.deepEqual(await offered('method'), ['amigo', 'cohen-coon', 'ziegler-nichols']);
  assert.equal(await field('method').inputValue(), 'amigo');
  await screenshot(page, 'tuner-dialog');
  await closeDialog('cancel');
  await page.evaluate((id) => RED.workspaces.show(id), api[0].id);
  await screenshot(page, 'call-an-api');
  assert.deepEqual(editor.complaints, []);
});
