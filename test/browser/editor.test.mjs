// The editor as a new user meets it: the packed tarball, on both supported Node-RED lines.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { dialogShown, dragIn, drawWire, openDialog, openEditor, screenshot, search } from '#support/editor';
import { install, installNodeRed5, packTarball, scratchFolder } from '#support/install';
import { example, startNodeRed } from '#support/node-red';
import { declarations, exampleNames } from '#support/pack';
import { until } from '#support/wait';

const PACK = '@headroom-loops/node-red';

/** What each search finds. */
const SEARCHES = {
  thermostat: 'onoff-hysteresis pid relay',
  smooth: 'aging',
  smoothing: 'aging',
  graph: 'chart',
  retry: 'ack consumer',
  'rate limit': 'adaptive consumer',
  backoff: 'ack',
  rabbitmq: 'consumer publisher request',
  predict: 'arima forecast',
  alert: 'alarm',
  autoscale: 'allocator cpu-monitor decider planner queue-monitor',
  'load balancer': 'proxy',
};

const lines = [
  { version: '4.1', colorScheme: 'light', platform: async () => ({}) },
  { version: '5', colorScheme: 'dark', platform: installNodeRed5 },
];

/** The labels of the pairs of nodes that overlap on the open tab, at the sizes that the editor has drawn them. */
function overlaps() {
  RED.view.redraw(true, true);
  const nodes = RED.nodes.filterNodes({ z: RED.workspaces.active() });
  const touch = (a, b) => Math.abs(a.x - b.x) < (a.w + b.w) / 2 && Math.abs(a.y - b.y) < (a.h + b.h) / 2;
  return nodes.flatMap((a, at) =>
    nodes
      .slice(at + 1)
      .filter((b) => touch(a, b))
      .map((b) => [a.name || a.type, b.name || b.type]),
  );
}

let installed;
before(async () => (installed = await install(await packTarball())));

for (const { version, colorScheme, platform } of lines) {
  describe(`Node-RED ${version}`, () => {
    let red, editor, page;
    before(async () => {
      const userDir = scratchFolder();
      cpSync(installed, userDir, { recursive: true });
      red = await startNodeRed({ userDir, link: false, ...(await platform()) });
      assert.match(red.log, new RegExp(`Node-RED version: v${version}\\.`));
      editor = await openEditor(red, { colorScheme });
      ({ page } = editor);
    });
    after(async () => {
      await editor?.close();
      await red?.stop();
    });

    const exported = (id) => page.evaluate((id) => JSON.stringify(RED.nodes.convertNode(RED.nodes.node(id))), id);
    async function saveDialog() {
      const button = await page.locator('#node-dialog-ok, #node-config-dialog-ok').last().elementHandle();
      await button.click();
      await until(() => button.evaluate((element) => !element.isConnected), 'the dialog to close');
    }
    async function deploy() {
      const response = page.waitForResponse(
        (reply) => reply.url().endsWith('/flows') && reply.request().method() === 'POST',
      );
      await page.click('#red-ui-header-button-deploy');
      assert.equal((await response).status(), 200);
    }

    /** Types each search into the box, and waits until `results` shows the expected nodes of ours and no others. */
    async function assertSearches(box, results) {
      for (const [words, expected] of Object.entries(SEARCHES)) {
        await search(page, box, words);
        let found;
        const matches = async () => (found = (await results()).sort().join(' ')) === expected;
        await until(matches, () => `"${words}" to find ${expected}, not ${found}`);
      }
    }

    test('the palette has a group for each job, and its search knows the words that users try', async () => {
      const groups = page.locator('.red-ui-palette-header', { hasText: 'headroom' });
      assert.deepEqual(
        (await groups.allTextContents()).map((text) => text.trim()),
        ['messaging', 'sensors', 'control', 'scaling', 'lab'].map((job) => `headroom ${job}`),
      );
      await groups.nth(2).scrollIntoViewIfNeeded();
      await screenshot(page, `${version}-palette`);
      const shown = page.locator('.red-ui-palette-node[data-palette-type^="headroom-"]:visible');
      await assertSearches('#red-ui-palette-search input', () =>
        shown.evaluateAll((nodes) => nodes.map(({ dataset }) => dataset.paletteType.replace('headroom-', ''))),
      );
      assert.equal(await shown.first().innerText(), 'proxy');
    });

    test('the quick-add search knows the same words', async () => {
      await page.click('#red-ui-workspace-chart', { modifiers: ['ControlOrMeta'], position: { x: 500, y: 200 } });
      const shown = page.locator('#red-ui-type-search .red-ui-search-result-node-label:visible');
      await assertSearches('#red-ui-type-search-input', async () =>
        (await shown.allTextContents()).flatMap((label) => label.match(/(?<=\(headroom-)[\w-]+/) ?? []),
      );
      await screenshot(page, `${version}-quick-add`);
      await page.keyboard.press('Escape');
    });

    test('a loop built by hand holds its setpoint', async () => {
      const add = (type, x, y) => dragIn(page, type, x, y);
      const wire = (from, output, to) => drawWire(page, from, output, to);
      const consumer = await add('headroom-consumer', 520, 250);
      const hpa = await add('headroom-hpa', 780, 350);
      const chart = await add('headroom-chart', 1000, 350);
      await wire(consumer, 1, hpa);
      await wire(hpa, 0, consumer);
      await wire(hpa, 0, chart);

      await openDialog(page, consumer);
      assert.equal(await page.locator('.red-ui-tray-titlebar').last().textContent(), 'Edit consumer node');
      await page.fill('#node-input-queue', 'jobs');
      await page.click('#node-input-btn-broker-add');
      await page.waitForSelector('#node-config-input-mode');
      await dialogShown(page);
      await page.selectOption('#node-config-input-mode', 'simulated');
      assert.equal(await page.isVisible('#node-config-input-url'), false, 'only the fields that apply show');
      await page.fill('#node-config-input-speed', '50');
      await saveDialog();
      await saveDialog();

      await openDialog(page, hpa);
      await page.fill('#node-input-setpoint', 'fast');
      assert.match(await page.textContent('[data-setting="setpoint"] .headroom-problem'), /must be a number/);
      await screenshot(page, `${version}-bad-value`);
      await page.fill('#node-input-setpoint', '14000');
      await saveDialog();
      await deploy();

      const rates = await until(async () => {
        const run = await (await fetch(`${red.url}/headroom/charts/${chart}/run`)).json();
        const values = run?.series.find(({ name }) => name === 'rate').values;
        return values?.length >= 25 && values.slice(5, 25);
      });
      assert.ok(Math.abs(rates.reduce((sum, rate) => sum + rate) / rates.length - 14000) < 1000);
      await page.locator('.headroom-chart canvas').first().waitFor();
      await screenshot(page, `${version}-by-hand`);
    });

    test('a new node picks the existing broker, and a pasted node keeps its settings', async () => {
      const setting = (id, key) => page.evaluate(([id, key]) => RED.nodes.node(id)[key], [id, key]);
      const paste = (nodes) => page.evaluate((nodes) => void RED.view.importNodes(nodes, { touchImport: true }), nodes);
      const [consumer] = await page.evaluate(() =>
        RED.nodes.filterNodes({ type: 'headroom-consumer' }).map(({ id }) => id),
      );
      const broker = await setting(consumer, 'broker');
      await paste([
        { id: 'unused', type: 'headroom-broker', mode: 'simulated' },
        { id: 'fleet', type: 'headroom-fleet', provider: 'simulated' },
        { id: 'host', type: 'headroom-cpu-monitor', fleet: '', x: 200, y: 500, z: 'other', wires: [[]] },
      ]);
      assert.equal(await setting('host', 'fleet'), '');
      const publisher = await dragIn(page, 'headroom-publisher', 520, 450);
      assert.equal(await setting(publisher, 'broker'), broker, 'of two brokers, the one that this tab uses');
      const allocator = await dragIn(page, 'headroom-allocator', 780, 450);
      assert.equal(await setting(allocator, 'fleet'), 'fleet');
      await page.evaluate(() => RED.nodes.dirty(false));
      await editor.load();
    });

    async function importFromMenu(name) {
      await page.evaluate(() => RED.actions.invoke('core:show-examples-import-dialog'));
      const tree = page.locator('#red-ui-clipboard-dialog-import-tab-examples');
      for (const label of [PACK, ...name.split('/')]) await tree.getByText(label, { exact: true }).click();
      await page.click('#red-ui-clipboard-dialog-ok');
    }

    /** What the menu does, without its seconds of clicks. */
    async function importFromLibrary(name) {
      const response = await fetch(`${red.url}/library/examples/flows/${PACK}/${name}`);
      await page.evaluate((flow) => void RED.view.importNodes(flow), await response.json());
    }

    test('every example imports, and all deploy together without a complaint', async () => {
      for (const name of exampleNames) {
        await (name === exampleNames[0] ? importFromMenu(name) : importFromLibrary(name));
        await until(() => page.evaluate((id) => !!RED.nodes.workspace(id), example(name)[0].id), `the tab of ${name}`);
        await page.evaluate((id) => RED.workspaces.show(id), example(name)[0].id);
        await page.keyboard.press('Escape');
        assert.deepEqual(await page.evaluate(overlaps), [], `nodes overlap in ${name}`);
        await screenshot(page, `${version}-${name.replace('/', '-')}`);
      }
      const faulty = await page.evaluate(() => {
        const found = [];
        const check = (node) =>
          void ((node.valid === false || node.type === 'unknown') && found.push([node.type, node.validationErrors]));
        RED.nodes.eachNode(check);
        RED.nodes.eachConfig(check);
        return found;
      });
      assert.deepEqual(faulty, []);
      const logged = red.log.length;
      await deploy();
      await until(() => red.log.slice(logged).includes('Started flows'));
      assert.doesNotMatch(red.log.slice(logged), /\[(error|warn)\]/);
    });

    test("every node's dialog saves its settings unchanged", async () => {
      const nodes = exampleNames.flatMap(example);
      for (const { type } of declarations) {
        const { id, z } = nodes.find((node) => node.type === type);
        await page.evaluate((z) => RED.workspaces.show(z), z);
        const saved = await exported(id);
        await openDialog(page, id);
        await screenshot(page, `${version}-dialog-${type}`);
        await saveDialog();
        const { credentials = {}, ...now } = JSON.parse(await exported(id));
        // Node-RED writes an empty text for a config node that is not chosen.
        const filled = (node) => Object.fromEntries(Object.entries(node).filter(([, value]) => value !== ''));
        assert.deepEqual(filled(now), filled(JSON.parse(saved)));
        assert.deepEqual(Object.values(credentials).filter(Boolean), []);
      }
      assert.deepEqual(editor.complaints, []);
    });

    test('the sidebar names the nodes of a subflow by their instance, on the tab of that instance', async () => {
      const at = { x: 200, y: 100, wires: [] };
      const flow = [
        { id: 'one', type: 'tab', label: 'One' },
        { id: 'two', type: 'tab', label: 'Two' },
        { id: 'sub', type: 'subflow', name: 'Watch', in: [], out: [] },
        { id: 'inner', type: 'headroom-alarm', z: 'sub', ...at },
        { id: 'cellar', type: 'subflow:sub', name: 'Cellar', z: 'one', ...at },
        { id: 'attic', type: 'subflow:sub', name: 'Attic', z: 'two', ...at },
      ];
      await page.evaluate(() => RED.nodes.dirty(false));
      await red.deploy(flow, { bare: true });
      await editor.load();
      await page.evaluate(() => RED.sidebar.show('headroom-charts'));
      const titles = async () => (await page.locator('.headroom-section h4').allTextContents()).join();
      for (const [tab, title] of Object.entries({ one: 'Alarms: Cellar / alarm', two: 'Alarms: Attic / alarm' })) {
        await page.evaluate((tab) => RED.workspaces.show(tab), tab);
        await until(async () => (await titles()) === title, title);
      }
    });
  });
}
