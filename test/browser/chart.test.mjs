import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { openEditor, screenshot } from '#support/editor';
import { changed, idOf, press } from '#support/experiments';
import { installNodeRed5 } from '#support/install';
import { example, startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

const flow = [
  { id: 'tab', type: 'tab', label: 'Charts' },
  { id: 'other', type: 'tab', label: 'Other' },
  { id: 'fleet', type: 'headroom-chart', z: 'tab', name: 'Fleet', x: 200, y: 100, wires: [] },
  { id: 'queue', type: 'headroom-chart', z: 'tab', name: 'Queue <b>', x: 200, y: 200, wires: [] },
  { id: 'away', type: 'headroom-chart', z: 'other', name: 'Elsewhere', x: 200, y: 100, wires: [] },
];

const decisions = Array.from({ length: 40 }, (_, step) => {
  const [cpu, timestamp, ready] = [10 + step * 3 - (step > 25 ? 45 : 0), step * 10_000, step > 25 ? 2 : 1];
  const forecast = { value: cpu - 60, timestamp: timestamp + 50_000, lower: [cpu - 70], upper: [cpu - 50] };
  const decision = { cpu, upper: 80, lower: 20, reason: 'it <i>rises</i>' };
  return {
    payload: step > 18 ? 2 : 1,
    timestamp,
    smoothed: cpu - 3,
    forecast: step < 7 ? null : forecast,
    fleet: { ready, booting: step > 19 && step <= 25 ? 1 : 0 },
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

const platforms = [
  { version: '4.1', colorScheme: 'light', platform: async () => ({}) },
  { version: '5', colorScheme: 'dark', platform: installNodeRed5 },
];

/** Runs in the page: each canvas remembers the texts of its latest drawing, and whether they lay whole within it. */
function recordCanvasTexts() {
  const { prototype } = CanvasRenderingContext2D;
  const { fillText, clearRect } = prototype;
  prototype.clearRect = function (...area) {
    this.canvas.texts = [];
    clearRect.apply(this, area);
  };
  prototype.fillText = function (text, x, y) {
    const isValue = this.textAlign === 'right';
    this.canvas.texts?.push({ text, isValue, isCut: isValue && this.measureText(text).width > x });
    fillText.call(this, text, x, y);
  };
}

for (const { version, colorScheme, platform } of platforms) {
  describe(`Charts in Node-RED ${version}`, () => {
    let red, editor, page;
    before(async () => {
      red = await startNodeRed(await platform());
      await red.deploy(flow, { bare: true });
      editor = await openEditor(red, { colorScheme, height: 1400 });
      ({ page } = editor);
      await page.addInitScript(recordCanvasTexts);
      await editor.load();
    });
    after(async () => {
      await editor?.close();
      await red?.stop();
    });

    const section = (title) => page.locator('.headroom-chart', { hasText: title });
    const buttonOf = (title, name) => section(title).getByRole('button', { name }).first();
    const legends = (title) => section(title).locator('.headroom-legend > *').allTextContents();
    const textsOf = (title) =>
      section(title)
        .locator('canvas')
        .first()
        .evaluate((canvas) => canvas.texts ?? []);
    const valueLabels = async (title) => (await textsOf(title)).filter(({ isValue }) => isValue);
    const reload = () => editor.load().then(() => page.evaluate(() => RED.sidebar.show('headroom-charts')));

    async function download(button) {
      const [file] = await Promise.all([page.waitForEvent('download'), button.click()]);
      return { name: file.suggestedFilename(), content: readFileSync(await file.path()) };
    }

    async function clear(title) {
      await buttonOf(title, 'Clear').click();
      await buttonOf(title, 'Clear all?').click();
      await section(title).getByText('No data yet').waitFor();
    }

    /** The pixels of a chart's first panel that are in the first colour, blue. */
    const inkOf = (title) =>
      section(title)
        .locator('canvas')
        .first()
        .evaluate((canvas) => {
          const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
          copy.drawImage(canvas, 0, 0);
          const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
          return data.filter((red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 2] > red + 100).length;
        });

    /** Points `share` of the way along a panel, and `below` pixels under its top. Returns the tooltip's text. */
    async function hover(title, panel, share, below) {
      const plot = section(title).locator('.headroom-plot').nth(panel);
      await plot.scrollIntoViewIfNeeded();
      const { x, y, width } = await plot.locator('.u-over').boundingBox();
      await page.mouse.move(x + share * width, y + below);
      await page.locator('.headroom-tooltip').waitFor();
      return page.locator('.headroom-tooltip').innerText();
    }

    test('the sidebar comes forward by itself and draws the charts of the open flow', async () => {
      await red.send('fleet', ...decisions);
      await red.send('queue', ...controls('HPA', 0), ...controls('=PID', 1_000_001));
      const rows = [
        { run: 'HPA', rmse: 1767.524 },
        { run: '<img src=x>', rmse: -0.00025 },
      ];
      await red.send('queue', { payload: rows });
      await section('Queue').locator('td').first().waitFor();
      await section('Queue').locator('canvas').nth(1).waitFor();
      await buttonOf('Queue', '=PID').waitFor();
      await section('Fleet').locator('.headroom-legend').getByText('forecast').waitFor();
      await section('Fleet').locator('canvas').nth(1).waitFor();

      assert.deepEqual(await page.locator('.headroom-chart > header h4').allTextContents(), ['Fleet', 'Queue <b>']);
      assert.deepEqual(await legends('Fleet'), [
        ...['CPU %', 'CPU', 'aged', 'forecast', 'upper threshold', 'lower threshold'],
        ...['Instances', 'wanted', 'ready'],
      ]);
      assert.deepEqual(await legends('Queue'), ['Messages/s', 'rate', 'setpoint', 'Prefetch', 'prefetch']);
      assert.deepEqual(await section('Queue').locator('td').allTextContents(), [
        'HPA',
        '1767.5',
        '<img src=x>',
        '-0.00025',
      ]);
      assert.ok((await inkOf('Fleet')) > 100, 'the CPU line is drawn in blue');
      const background = await section('Fleet').evaluate((element) => getComputedStyle(element).backgroundColor);
      assert.equal(background === 'rgb(255, 255, 255)', colorScheme === 'light');
      await screenshot(page, `${version}-chart`);
    });

    test('the CPU axis runs from 0 to 100, whatever is forecast', async () => {
      const labels = (await valueLabels('Fleet')).map(({ text }) => text);
      assert.deepEqual([labels[0], labels.at(-1)], ['0', '100']);
    });

    test("a decision's mark tells its reason, and a tooltip names the runs", async () => {
      assert.match(await hover('Fleet', 1, 190 / 440, -5), /1 → 2: it <i>rises<\/i>/);
      assert.match(await hover('Queue', 0, 0.1, 40), /HPA: rate 1\d{4}[^]*=PID: rate 1\d{4}/);
    });

    test('CSV keeps text as text, and a PNG is of report size and white', async () => {
      const [chartCsv, tableCsv] = await section('Queue').getByRole('button', { name: 'CSV' }).all();
      const lines = String((await download(chartCsv)).content).split('\r\n');
      assert.deepEqual(lines.slice(0, 2), [
        '\ufeffrun,time,seconds,rate,setpoint,prefetch,note',
        'HPA,1970-01-01T00:00:00.000Z,0,17000,17000,1,',
      ]);
      assert.equal(lines.length, 61);
      assert.match(lines[31], /^"'=PID",1970-01-01T00:16:40.001Z,0,/);
      assert.equal(
        String((await download(tableCsv)).content),
        '\ufeffrun,rmse\r\nHPA,1767.524\r\n<img src=x>,-0.00025',
      );

      const images = [];
      for (const button of await section('Queue').getByRole('button', { name: 'PNG' }).all()) {
        const measure = async (bytes) => {
          const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
          const pen = new OffscreenCanvas(image.width, image.height).getContext('2d');
          pen.drawImage(image, 0, 0);
          const { data } = pen.getImageData(0, 0, image.width, image.height);
          return { width: image.width, corner: data[0], ink: data.filter((level) => level < 100).length };
        };
        images.push(await page.evaluate(measure, [...(await download(button)).content]));
      }
      assert.equal(images[0].width, 1600);
      assert.ok(images.length === 2 && images.every(({ corner, ink }) => corner === 255 && ink > 1000));
    });

    test('a run keeps its colour when another is switched off, and the choice outlasts the tab and the page', async () => {
      const colour = () =>
        buttonOf('Queue', '=PID')
          .locator('i')
          .evaluate(({ style }) => style.background);
      const before = await colour();
      await buttonOf('Queue', 'HPA').click();
      assert.equal(await colour(), before);

      await page.evaluate(() => RED.workspaces.show('other'));
      await section('Elsewhere').waitFor();
      await page.evaluate(() => RED.workspaces.show('tab'));
      await red.deploy(flow, { bare: true });
      await reload();
      await section('Queue').locator('canvas').nth(1).waitFor();
      assert.equal(await buttonOf('Queue', 'HPA').getAttribute('aria-pressed'), 'false');
      assert.equal(String((await download(buttonOf('Queue', 'CSV'))).content).split('\r\n').length, 31);
    });

    test('Clear ends a zoom, and the first point after it is drawn, on clock time', async () => {
      await section('Fleet').locator('.u-over').first().scrollIntoViewIfNeeded();
      const { x, y } = await section('Fleet').locator('.u-over').first().boundingBox();
      await page.mouse.move(x + 20, y + 20);
      await page.mouse.down();
      await page.mouse.move(x + 60, y + 20, { steps: 3 });
      await page.mouse.up();
      await buttonOf('Fleet', 'Zoom out').waitFor();

      await clear('Fleet');
      assert.equal(await section('Queue').locator('canvas').count(), 2);
      await red.send('fleet', { payload: 0.000128 });
      await until(async () => (await inkOf('Fleet')) > 10, 'a dot');
      assert.ok((await textsOf('Fleet')).some(({ text }) => /^\d\d:\d\d:\d\d$/.test(text)));
    });

    test('the labels of an axis are whole, and within the range of the values', async () => {
      for (const values of [
        [1013.6, 1013.8, 1014],
        [0.000127, 0.000128],
        [-1234567.5, -1234569],
      ]) {
        await clear('Fleet');
        await red.send('fleet', ...values.map((payload, at) => ({ payload, timestamp: Date.now() + at * 1000 })));
        const spread = Math.abs(values.at(-1) - values[0]);
        const isTrue = ({ text, isCut }) => !isCut && Math.abs(Number(text) - values[0]) <= 2 * spread;
        let labels;
        const areTrue = async () => (labels = await valueLabels('Fleet')).length > 1 && labels.every(isTrue);
        await until(areTrue, () => `labels near ${values}, got ${JSON.stringify(labels)}`);
      }
    });

    test('an export of reduced lines says so', async () => {
      await clear('Fleet');
      await red.send(
        'fleet',
        ...Array.from({ length: 2100 }, (_, at) => ({ run: 'long', payload: at % 9, timestamp: at })),
      );
      await section('Fleet').getByText('only their lowest and highest points').waitFor();
      assert.equal((await download(buttonOf('Fleet', 'CSV'))).name, 'Fleet (reduced).csv');
    });

    test('each series has a panel with its band and its alarms, and the legend chooses among them', async () => {
      const alarms = example('Sensors/Raise alarms');
      await red.deploy(alarms, { bare: true });
      await reload();
      await press(red, alarms);
      const sensors = section('Sensors');
      const titles = () => sensors.locator('.headroom-legend b').allTextContents();
      const shows = (...wanted) => until(async () => `${await titles()}` === `${wanted}`, `the panels ${wanted}`);
      await sensors.getByText('stuck alarm').waitFor();
      assert.deepEqual(await legends('Sensors'), [
        'freezer',
        'value',
        'forecast',
        'room',
        'value',
        'forecast',
        'stuck alarm',
      ]);
      assert.match(await hover('Sensors', 1, 0.99, 40), /room has been stuck at/);
      await page.mouse.move(0, 0);
      await screenshot(page, `${version}-series`);

      await buttonOf('Sensors', 'freezer').click();
      await shows('room');
      await buttonOf('Sensors', 'freezer').click({ modifiers: ['Shift'] });
      await shows('freezer');
      await buttonOf('Sensors', 'freezer').click({ modifiers: ['Shift'] });
      await shows('freezer', 'room');

      const fields = Object.fromEntries(Array.from({ length: 30 }, (_, field) => [`<i>${field}`, field]));
      await red.send(idOf(alarms, 'chart'), { topic: 'meter', payload: fields });
      await sensors.getByText('8 of 32 series').waitFor();
      await shows('freezer', ...[0, 1, 2, 3, 4, 5].map((field) => `meter/<i>${field}`), 'room');
      await screenshot(page, `${version}-many-series`);
      const [header] = String((await download(buttonOf('Sensors', 'CSV'))).content).split('\r\n');
      assert.ok(header.includes('meter/<i>29'));
    });

    test('a narrow sidebar keeps its time labels and a title that is not broken', async () => {
      await red.deploy(flow, { bare: true });
      await reload();
      await page.addStyleTag({ content: '.headroom-sidebar { width: 180px }' });
      for (const seconds of [3, 50, 1700, 40_000, 200_000, 2e6]) {
        const start = Date.UTC(2026, 0, 1, 0, 0, 7);
        const topic = `over ${seconds} s`;
        const samples = [0, seconds].map((at) => ({ topic, payload: 1013.25 + at, timestamp: start + 1000 * at }));
        await red.send('fleet', { reset: true }, ...samples);
        await section('Fleet').locator('.headroom-legend').getByText(topic).waitFor();
        await section('Fleet').getByLabel('Time shown').selectOption('All');
        await until(async () => (await textsOf('Fleet')).some(({ isValue }) => !isValue), `a time label ${topic}`);
      }
      assert.ok((await section('Fleet').locator('h4').first().boundingBox()).height < 20);
      await screenshot(page, `${version}-narrow`);
    });

    /** The table begins with a winner and the ranking column. The winner is also in view without scrolling. */
    async function assertWinnerInView(title, column) {
      const table = section(title).locator('table').first();
      assert.equal(await table.locator('th:visible button').nth(1).innerText(), column);
      assert.match(await table.locator('tr').nth(1).innerText(), /★ best/);
      const winner = section(title).locator('.headroom-winners div').first();
      assert.match(await winner.innerText(), new RegExp(`^★ .+: ${column} [\\d.]+$`));
      const isOnScreen = (element) => {
        const { x, y, height } = element.getBoundingClientRect();
        return document.elementFromPoint(x + 5, y + Math.min(height, 10) / 2) === element;
      };
      await until(() => winner.evaluate(isOnScreen), 'the winner in view');
    }

    test('the winner of Table 4.1 is in view', async () => {
      const table41 = example('Lab/Prefetch Table 4.1');
      await red.deploy(table41, { bare: true });
      await press(red, table41);
      await red.status(idOf(table41, 'score'), /^21 runs/, 120);
      await reload();
      await section('Table 4.1').first().locator('tr').nth(21).waitFor();
      await section('Table 4.1').first().locator('canvas').nth(1).waitFor();
      await assertWinnerInView('Table 4.1', 'RMSE');
    });

    test("Table II, three times: colours differ, the winner and the paper's columns are in view, and rows sort", async () => {
      for (const [bootSeconds, shortfallCost, scored] of [
        [140, 20, /^6 runs/],
        [60, 20, /^12 runs/],
        [60, 2, /^18 runs/],
      ]) {
        const tableII = changed('Lab/Proliot Table II', { fleet: { bootSeconds }, score: { shortfallCost } });
        await red.deploy(tableII, { bare: true });
        await press(red, tableII);
        await red.status(idOf(tableII, 'score'), scored, 120);
      }
      await reload();
      const table = section('Table II').locator('table');
      await table.locator('tr').nth(18).waitFor();
      await section('Table II').locator('canvas').nth(1).waitFor();
      await screenshot(page, `${version}-compare`);
      assert.deepEqual(await section('Table II').locator('h5').allTextContents(), [
        'Boot time 140 s, Shortfall cost 20 ×',
        'Boot time 60 s, Shortfall cost 20 ×',
        'Boot time 60 s, Shortfall cost 2 ×',
      ]);
      const swatches = section('Table II').locator('.headroom-runs i');
      assert.equal(new Set(await swatches.evaluateAll((all) => all.map(({ style }) => style.borderColor))).size, 18);

      await assertWinnerInView('Table II', 'cost');
      const eliot = table.locator('tr', { hasText: /Eliot ascending\s*Boot time 140/ });
      assert.match(await eliot.innerText(), /×\s+[\d.]+\s+1\d0\s+130\s/);
      const winners = await table.locator('.headroom-best', { hasText: 'ascending' }).allInnerTexts();
      assert.deepEqual(
        winners.map((text) => /cost (\d+)/.exec(text)[1]),
        ['2', '20'],
      );
      assert.match(await section('Table II').locator('.headroom-winners div').first().innerText(), /cost 2 ×/);

      await table.getByRole('button', { name: 'saturation' }).click();
      const cells = await table.locator('td:nth-child(3)').allInnerTexts();
      const saturations = cells.map((text) => parseFloat(text));
      assert.deepEqual(
        saturations,
        saturations.toSorted((a, b) => a - b),
      );

      const pages = [];
      do {
        assert.ok(await table.evaluate((element) => element.scrollWidth <= element.parentElement.clientWidth));
        pages.push(await table.locator('th:visible button').allTextContents());
        await buttonOf('Table II', 'Columns').click();
      } while (!(await buttonOf('Table II', 'Columns').innerText()).startsWith('Columns 1/'));
      assert.deepEqual(pages[0].slice(0, 6), ['run', 'cost', 'saturation', 'response', 'lost', 'energy']);
      assert.ok(pages.every(([first]) => first === 'run') && pages.flat().includes('instance-hours'));
    });

    test('enlarged, the table has room for more columns', async () => {
      const columns = () => section('Table II').locator('th:visible').count();
      const narrow = await columns();
      await page.getByRole('button', { name: 'Enlarge' }).click();
      await until(async () => (await columns()) > narrow, 'more columns');
      await screenshot(page, `${version}-enlarged`);
      await page.keyboard.press('Escape');
      await until(async () => (await columns()) === narrow, 'the sidebar');
      assert.deepEqual(editor.complaints, []);
    });
  });
}
