// node test/browser/pictures.mjs: draws the README's flows in the real editor, and saves them in docs/pictures/. It needs Chromium.
import { join } from 'node:path';
import { openEditor } from '#support/editor';
import { startNodeRed } from '#support/node-red';
import { prepare, root } from '#tools/project';

const CONFIGS = [
  { id: 'broker', type: 'headroom-broker', mode: 'simulated' },
  { id: 'fleet', type: 'headroom-fleet', provider: 'simulated', autoStart: false },
];
const queue = { broker: 'broker', queue: 'orders', autoStart: false };
const fleet = { fleet: 'fleet' };

/** Each node is its label, type, position, the labels that each output is wired to, and its settings. */
const PICTURES = {
  queue: [
    ['Orders', 'inject', 90, 40, [['publisher']]],
    ['publisher', 'headroom-publisher', 240, 40, [[]], { broker: 'broker', routingKey: 'orders' }],
    ['consumer', 'headroom-consumer', 100, 110, [['Your work']], queue],
    ['Your work', 'function', 280, 110, [['ack']]],
    ['ack', 'headroom-ack', 440, 110, []],
  ],
  api: [
    ['consumer', 'headroom-consumer', 110, 50, [['Your API'], ['adaptive']], queue],
    ['Your API', 'http request', 290, 40, [['ack']]],
    ['ack', 'headroom-ack', 440, 40, []],
    ['adaptive', 'headroom-adaptive', 290, 120, [['consumer']], { goal: 'accepted' }],
  ],
  alarm: [
    ['Sensors', 'inject', 100, 40, [['forecast']]],
    ['forecast', 'headroom-forecast', 270, 40, [['alarm', 'chart']]],
    ['alarm', 'headroom-alarm', 440, 40, [[], []]],
    ['chart', 'headroom-chart', 440, 90, []],
  ],
  temperature: [
    ['Sensor', 'inject', 100, 40, [['pid']]],
    ['pid', 'headroom-pid', 270, 40, [['relay']], { setpoint: 21, kp: 10 }],
    ['relay', 'headroom-relay', 440, 40, [[]]],
  ],
  scaling: [
    ['cpu-monitor', 'headroom-cpu-monitor', 110, 40, [['planner']], fleet],
    ['planner', 'headroom-planner', 280, 40, [['allocator']]],
    ['allocator', 'headroom-allocator', 440, 40, [[], []], fleet],
    ['proxy', 'headroom-proxy', 80, 90, [[]], { ...fleet, autoStart: false }],
  ],
  papers: [
    ['cpu-monitor', 'headroom-cpu-monitor', 110, 40, [['arima']], fleet],
    ['arima', 'headroom-arima', 280, 40, [['aging']]],
    ['aging', 'headroom-aging', 430, 40, [['decider']]],
    ['load', 'headroom-load', 80, 120, [[]], fleet],
    ['decider', 'headroom-decider', 280, 120, [['allocator', 'score']]],
    ['allocator', 'headroom-allocator', 440, 120, [[], []], fleet],
    ['score', 'headroom-score', 430, 160, [[]]],
  ],
};

function flowOf([z, nodes]) {
  const drawn = nodes.map(([name, type, x, y, outputs, settings]) => {
    const wires = outputs.map((labels) => labels.map((label) => `${z} ${label}`));
    return { id: `${z} ${name}`, type, z, name, x, y, wires, ...settings };
  });
  return [{ id: z, type: 'tab', label: z }, ...drawn];
}

prepare();
const red = await startNodeRed();
let editor;
try {
  await red.deploy([...CONFIGS, ...Object.entries(PICTURES).flatMap(flowOf)], { bare: true });
  editor = await openEditor(red);
  const { page } = editor;
  await page.addStyleTag({
    content:
      '.red-ui-workspace-chart-grid, .red-ui-flow-node-status-group, .red-ui-flow-node-error { display: none !important }',
  });
  for (const [name, nodes] of Object.entries(PICTURES)) {
    await page.evaluate((id) => RED.workspaces.show(id), name);
    await page.waitForSelector(`g[id="${name} ${nodes[0][0]}"]`);
    const { x, y } = await page.locator('#red-ui-workspace-chart').boundingBox();
    const width = Math.max(...nodes.map(([, , nodeX]) => nodeX)) + 100;
    const height = Math.max(...nodes.map(([, , , nodeY]) => nodeY)) + 20;
    const clip = { x: x + 2, y: y + 12, width, height };
    await page.screenshot({ path: join(root, 'docs/pictures', `${name}.png`), clip });
  }
} finally {
  await editor?.close();
  await red.stop();
}
