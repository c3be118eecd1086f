// The Node-RED editor in headless Chromium.
import { chromium } from 'playwright-core';
import { findProgram } from '#tools/find-program';
import { until } from './wait.mjs';

/** Node-RED 5 throws this from the timer of its own tips, in any editor that stays open for a while. */
const TIPS_FAULT = /\(reading 'html'\)\s+at \w+ \(\S+\/red\.min\.js\S+$/;

/** For any one step. A busy machine has taken over 30 s to load the editor. */
const PATIENCE_MS = 90_000;

/**
 * Opens the editor, logged in with `token` if there is one. `complaints` collects what the page writes to its console as a
 * warning or error, or throws.
 */
export async function openEditor(red, { width = 1600, height = 1000, colorScheme = 'light', token } = {}) {
  const browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic'],
  });
  const page = await browser.newPage({ viewport: { width, height }, colorScheme });
  page.setDefaultTimeout(PATIENCE_MS);
  // Node-RED 5 is light until it is told to follow the system.
  const stored = {
    'view-dark-theme': 'auto',
    ...(token && { 'auth-tokens': JSON.stringify({ access_token: token }) }),
  };
  await page.addInitScript((entries) => void Object.assign(localStorage, entries), stored);
  const complaints = [];
  page.on('console', (entry) => ['warning', 'error'].includes(entry.type()) && complaints.push(entry.text()));
  page.on('pageerror', (error) => TIPS_FAULT.test(error.stack) || complaints.push(error.stack));
  const load = async () => {
    await page.goto(red.url);
    await page.waitForSelector('.red-ui-tab', { state: 'attached' });
    await page.waitForSelector('#red-ui-loading-progress', { state: 'hidden' });
  };
  await load();
  return { page, complaints, load, close: () => browser.close() };
}

/** Node-RED slides away a palette group without matches. If the next search comes before that ends, the group stays hidden. */
export async function search(page, box, words) {
  await page.waitForFunction(() => !$('#red-ui-palette-container :animated').length);
  await page.fill(box, words);
  await page.press(box, 'End');
}

/** Drags a node from the palette to this point of the page, and returns its id. */
export async function dragIn(page, type, x, y) {
  const ids = () => page.evaluate((type) => RED.nodes.filterNodes({ type }).map(({ id }) => id), type);
  const earlier = await ids();
  await search(page, '#red-ui-palette-search input', type);
  const othersAreHidden = (type) =>
    $('#red-ui-palette-container .red-ui-palette-node:visible')
      .toArray()
      .every(({ dataset }) => `${dataset.paletteType} ${dataset.paletteLabel}`.toLowerCase().includes(type));
  await page.waitForFunction(othersAreHidden, type);
  await page.hover(`.red-ui-palette-node[data-palette-type="${type}"]`);
  await page.mouse.down();
  await page.mouse.move(x, y, { steps: 10 });
  await page.mouse.up();
  return until(async () => (await ids()).find((id) => !earlier.includes(id)), `a new ${type}`);
}

export async function drawWire(page, from, output, to) {
  await page.locator(`g[id="${from}"] .red-ui-flow-port-output .red-ui-flow-port`).nth(output).hover();
  await page.mouse.down();
  const { x, y } = await page.locator(`g[id="${to}"] .red-ui-flow-port-input .red-ui-flow-port`).boundingBox();
  await page.mouse.move(x + 5, y + 5, { steps: 5 });
  await page.mouse.up();
}

/** Opens the edit dialog of a node or config node, and waits until it has slid in. */
export async function openDialog(page, id) {
  await page.evaluate((id) => {
    const node = RED.nodes.node(id);
    if (node._def.category === 'config') RED.editor.editConfig('', node.type, id);
    else RED.editor.edit(node);
  }, id);
  await dialogShown(page);
}

/** Node-RED moves the focus to a dialog's first field some time after it opens, which would take typed text there. */
export async function dialogShown(page) {
  await page.waitForSelector('.red-ui-tray .headroom-form', { state: 'attached' });
  await page.waitForFunction(() => {
    const tray = $('.red-ui-tray').last();
    return tray.css('right') === '0px' && tray[0].contains(document.activeElement);
  });
}

/** Saves a screenshot for people to look at, when SCREENSHOTS names a folder. */
export async function screenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}
