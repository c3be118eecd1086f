import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { publishing } from '#support/amqp';
import { publishingLocally } from '#support/disk';
import { dialogShown, openDialog, openEditor, screenshot } from '#support/editor';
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

test('a password leaves the URL whatever its scheme is, or without one', async () => {
  for (const [typed, url] of [
    [`edge:${PASSWORD}@host:5672/lab`, ['amqp://host:5672/lab']],
    [`AMQPS://edge:${PASSWORD}@host`, ['amqps://host']],
    [`http://edge:${PASSWORD}@host`, ['http://host']],
    ['edge:secret@one, amqp://edge:secret@two', ['amqp://one', 'amqp://two']],
  ]) {
    await openDialog(editor.page, 'broker');
    await field('url').fill(typed);
    await close('#node-config-dialog-ok');
    const saved = await editor.page.evaluate(() => {
      const { url, credentials } = RED.nodes.node('broker');
      return { url, password: credentials.password };
    });
    assert.deepEqual(saved, { url, password: typed.includes(PASSWORD) ? PASSWORD : 'secret' });
  }
  await editor.page.evaluate(() => RED.nodes.dirty(false));
});

test('a new broker is This machine, on which settings that need RabbitMQ are hidden unless they have a value', async () => {
  const { page } = editor;
  await red.deploy(publishingLocally({ exchange: 'amq.topic' }));
  await editor.load();
  assert.equal(await page.evaluate(() => RED.nodes.node('publisher').valid), false);
  await openDialog(page, 'publisher');
  await page.locator('.headroom-problem', { hasText: 'Exchange needs RabbitMQ' }).waitFor();
  await screenshot(page, 'publisher-local');
  await field('exchange').fill('');
  await close('#node-dialog-ok');
  assert.equal(await page.evaluate(() => RED.nodes.node('publisher').valid), true);
  await openDialog(page, 'publisher');
  assert.deepEqual([await field('exchange').isVisible(), await field('routingKey').isVisible()], [false, true]);
  await close('#node-dialog-cancel');

  await page.evaluate(() => RED.editor.editConfig('', 'headroom-broker', '_ADD_'));
  await dialogShown(page);
  assert.equal(await page.locator('#node-config-input-mode').inputValue(), 'local');
  assert.equal(await page.getByRole('button', { name: 'Test connection' }).isVisible(), false);
  await screenshot(page, 'broker-local');
  await close('#node-config-dialog-cancel');
  await page.evaluate(() => RED.nodes.dirty(false));
});

test('the sidebar shows what waits by key and why, as text, and deletes it', async () => {
  const { page } = editor;
  await red.deploy(publishing(rabbit.url, {}, { credentials: { username: '', password: '' } }));
  await editor.load();
  // Node-RED's debug sidebar throws on a warning that comes while the editor loads.
  await red.send('publisher', ...['<i>a</i>', '<i>a</i>', 'b'].map((topic) => ({ topic, payload: 1 })));
  await page.evaluate(() => RED.sidebar.show('headroom-charts'));
  const row = page.locator('.headroom-outbox li', { hasText: /<i>a<\/i>: 2.*there is no queue/ });
  await row.waitFor();
  await screenshot(page, 'sidebar-outbox');
  await row.getByRole('button').dblclick();
  await row.waitFor({ state: 'detached' });
  await rabbit.fill('b', 0);
  await page.locator('.headroom-outbox', { hasText: 'Nothing waits.' }).waitFor();
  assert.deepEqual(editor.complaints, []);
});
