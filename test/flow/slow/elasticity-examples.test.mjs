import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { changed, idOf, press, runExperiment } from '#support/experiments';
import { example, startNodeRed, tap } from '#support/node-red';
import { call } from '#support/proxy';
import { freePort, until } from '#support/wait';

let red;
before(async () => (red = await startNodeRed()));
after(() => red?.stop());

for (const name of ['Proliot', 'Eliot', 'Planner']) {
  test(`${name} adds a real process under load, and removes it with no request lost`, async () => {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}/events`;
    const flow = changed(`Scaling/${name} loop`, {
      // A busy machine can spare this allowance. The clients could fill two instances, and are too few to be refused.
      fleet: { demoBoot: 3, max: 2, allowance: 8, demoCapacity: 15 },
      'cpu-monitor': { interval: 0.5 },
      proxy: { port },
      load: { url, clients: 15, think: 0.5, duration: 36, repeat: false },
    });
    tap(flow, idOf(flow, name === 'Planner' ? 'planner' : 'decider'), 'decisions');
    tap(flow, idOf(flow, 'allocator'), 'events');
    tap(flow, idOf(flow, 'load'), 'tally');
    await red.deploy(flow);
    await press(red, flow);
    const { payload: tally } = await red.next('tally', 90);
    assert.deepEqual(tally.statuses, { 200: tally.requests });

    // Half a second of CPU is a noisy reading, so a first boot may be cancelled before the one that is needed.
    const events = () =>
      red
        .received('events')
        .map(({ topic }) => topic)
        .join();
    await until(() => /^booting,ready,.*booting,ready,.*draining,removed/.test(events()), events, 90);
    const actions = red.received('decisions').map(({ decision }) => decision.action);
    assert.match(actions.join(), /\ballocate.*deallocate/);
    assert.match(
      (await call(url, { method: 'POST', body: '<Poll>urn:epc:id:sgtin:0614141.107346.7</Poll>' })).text,
      /107346\.7<.*receiving/,
    );
    assert.deepEqual(red.errors(), []);
    await red.deploy([]);
  });
}

test('Table II: saturation and energy are near the paper, and the same seed gives the same table', async () => {
  const [rows] = await runExperiment(red, example('Lab/Proliot Table II'), 6);
  for (const profile of ['ascending', 'descending', 'constant']) {
    const [proliot, eliot] = ['Proliot', 'Eliot'].map((manager) =>
      rows.find(({ run }) => run === `${manager} ${profile}`),
    );
    assert.ok(Math.abs(eliot.saturation - eliot['paper saturation']) <= 10);
    assert.ok(Math.abs(eliot.energy / eliot['paper energy'] - 1) <= 0.05);
    if (profile !== 'ascending') assert.equal(proliot.saturation, eliot.saturation);
    else assert.ok(proliot.saturation <= 30 && proliot.response < eliot.response && proliot.lost < eliot.lost);
  }
  assert.deepEqual(await runExperiment(red, example('Lab/Proliot Table II'), 6), [rows]);
});

test('Table II live, shortened: all six runs are scored on real processes', async () => {
  const port = await freePort();
  const flow = changed('Lab/Proliot Table II live', {
    fleet: { demoBoot: 1.5 },
    'cpu-monitor': { interval: 0.3 },
    proxy: { port },
    load: { url: `http://127.0.0.1:${port}/events`, duration: 6 },
  });
  const running = runExperiment(red, flow, 6, 180);
  await red.status(idOf(flow, 'load'), /\d+ %, .* left/, 60);
  const [rows] = await running;
  assert.ok(rows.every(({ energy, response }) => energy > 0 && response > 0));
  assert.equal(new Set(rows.map(({ run }) => run)).size, 6);
});

test('on one trace the planner costs less than Proliot and the HPA', async () => {
  const [rows] = await runExperiment(red, example('Lab/Planner Proliot and HPA'), 3);
  assert.equal(rows.toSorted((a, b) => a.cost - b.cost)[0].run, 'Planner');
});

test('Replay my own trace ranks four policies from a warm start, stops, and names the line of a bad file', async () => {
  const flow = changed('Lab/Replay my own trace', { load: { speed: 16 } });
  const [rows] = await runExperiment(red, flow, 4);
  assert.deepEqual(
    rows.map(({ run, samples }) => [run, samples]),
    ['Planner', 'HPA', 'Eliot', 'Proliot'].map((run) => [run, 361]),
  );
  const lowest = Math.min(...rows.map(({ cost }) => cost));
  assert.ok(rows.every(({ cost, mark }) => (mark === 'best') === (cost === lowest)));

  await red.status(idOf(flow, 'score'), /^4 runs/);
  await red.send(idOf(flow, 'load'), { run: 'Proliot', payload: 'seconds,load\n0,5\n9000000,6' });
  await red.status(idOf(flow, 'score'), /^Proliot: \d+ samples/, 120);
  await press(red, flow, 'Stop');
  await red.status(idOf(flow, 'load'), /^Proliot stopped/);
  const lastMark = () =>
    red
      .received(`rows-${idOf(flow, 'score')}`)
      .at(-1)
      .payload.at(-1).mark;
  await until(() => lastMark() === 'unfinished');

  await red.send(idOf(flow, 'load'), { payload: 'time,load\n0,5\n10,6\n20,many\n' });
  assert.match((await red.next('catch')).error.message, /line 4.*many/);
});

test('a simulated fleet in lock step stops with an error when its sample goes unanswered', async () => {
  await red.deploy([
    { id: 'fleet', type: 'headroom-fleet', provider: 'simulated', pace: 'lockstep' },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', wires: [['samples']] },
    { id: 'load', type: 'headroom-load', fleet: 'fleet', wires: [[]] },
  ]);
  await red.send('load', { payload: 'start' });
  assert.match((await red.next('catch')).error.message, /wire the loop back to the allocator/);
  assert.equal(red.received('samples').length, 1);
});

test('My own flow scales its pretend cloud to the load, and empties it on Stop', async () => {
  const flow = example('Scaling/My own flow');
  await red.deploy(flow);
  await press(red, flow);
  await red.status(idOf(flow, 'allocator'), /^4 ready$/, 90);
  await press(red, flow, 'Stop');
  await red.status(idOf(flow, 'allocator'), /^stopped/);
  await until(() =>
    red.evaluate((RED, id) => RED.nodes.getNode(id).context().flow.get('machines').length === 0, idOf(flow, 'List')),
  );
  assert.deepEqual(red.errors(), []);
});

test('the freezer that warms raises an alert before it is too warm', async () => {
  const flow = example('Sensors/MQTT sensor forecast');
  tap(flow, idOf(flow, 'Will it pass −12?'), 'alerts');
  await red.deploy(flow);
  await press(red, flow);
  assert.match((await red.next('alerts')).payload, /^sensors\/freezer-2 is at -1[3-7]/);
});

test('a PID holds the tank at its setpoint', async () => {
  const flow = changed('Control/Hold a temperature', { delay: { timeout: '1' } });
  tap(flow, idOf(flow, 'pid'), 'steps');
  await red.deploy(flow);
  await press(red, flow);
  assert.ok(Math.abs((await red.take('steps', 200)).at(-1).control.error) < 0.1);
});
