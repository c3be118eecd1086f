import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { publishing } from '#support/amqp';
import { openDialog, openEditor, screenshot } from '#support/editor';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';

const PASSWORD = 'p@ss/w,rd:1';
let red, rabbit, editor;
before(async () => {
  [red, rabbit] = await Promise.all([startNodeRed(), startRabbit({ management: true })]);
  await rabbit.api('PUT', 'users/edge', { password: PASSWORD, tags: '' });
  await rabbit.api('PUT', 'permissions/%2F/edge', { configure: '.*', write: '.*', read: '.*' });
  await red.deploy(publishing('amqp://127.0.0.1:1', {}));
  editor = await openEditor(red);
});
after(async () => {
  await editor?.close();
  await red?.stop();
  await rabbit?.stop();
});

const field = (name) => editor.page.locator(`.headroom-form [data-setting="${name}"] input`).last();
async function testConnection(expected) {
  await editor.page.getByRole('button', { name: 'Test connection' }).click();
  await editor.page.locator('.headroom-test-results', { hasText: expected }).waitFor();
}
async function close(button) {
  await editor.page.click(button);
  await editor.page.waitForSelector('.red-ui-tray', { state: 'detached' });
}

test('the dialog tests a connection, and keeps a password typed in the URL out of the flow', async () => {
  const { page } = editor;
  const host = `127.0.0.1:${rabbit.port}`;
  await openDialog(page, 'broker');
  await field('url').fill(`amqp://edge:wrong@${host}`);
  await testConnection('Check User and Password');
  await field('password').fill(PASSWORD);
  await field('vhost').fill('<b>lab</b>');
  await testConnection('has no "<b>lab</b>"');
  await screenshot(page, 'broker-refused');

  await field('vhost').fill('');
  await field('password').fill('');
  await field('url').fill(`amqp://edge:${PASSWORD}@${host}`);
  await close('#node-config-dialog-ok');
  const saved = await page.evaluate(() => {
    const node = RED.nodes.node('broker');
    return {
      exported: RED.nodes.convertNode(node, { credentials: false }),
      label: RED.utils.getNodeLabel(node),
      valid: node.valid,
    };
  });
  assert.deepEqual([saved.exported.url, saved.label, saved.valid], [[`amqp://${host}`], host, true]);
  assert.doesNotMatch(JSON.stringify(saved.exported), /edge|w,rd/);

  await page.evaluate(() => RED.actions.invoke('core:deploy-flows', true));
  await red.status('publisher', /^0 confirmed/);
  await editor.load();
  await openDialog(page, 'broker');
  await testConnection(`Connected to RabbitMQ ${rabbit.version}`);
  await screenshot(page, 'broker-connected');
  await close('#node-config-dialog-cancel');
  assert.deepEqual(editor.complaints, []);
});
