// One Node-RED folder through deploys and restarts. Each test goes on from the one before.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { changed, idOf, press } from '#support/experiments';
import { scratchFolder } from '#support/install';
import { startNodeRed, tap } from '#support/node-red';
import { until } from '#support/wait';

const userDir = scratchFolder();
const tableII = (fleet) => changed('Lab/Proliot Table II', { fleet });
const [chart, score, allocator] = ['chart', 'score', 'allocator'].map((kind) => idOf(tableII(), kind));

let red;
before(async () => (red = await startNodeRed({ userDir })));
after(() => red?.stop());

const get = async (path) => (await fetch(`${red.url}/headroom/${path}`)).json();
const table = () => get(`charts/${chart}/table`);
const runs = async () => (await get('charts'))[0]?.runs ?? [];

async function deploy(fleet) {
  const flow = tableII(fleet);
  tap(flow, score, 'rows');
  await red.deploy(flow);
  return flow;
}

async function play(fleet) {
  await press(red, await deploy(fleet));
  const { payload: rows } = (await red.take('rows', 6, 120)).at(-1);
  await until(async () => (await table()).length === rows.length, 'the table');
  return rows;
}

async function restart(meanwhile) {
  await red.stop();
  meanwhile?.();
  red = await startNodeRed({ userDir });
  await Promise.all([chart, score, allocator].map((id) => red.status(id)));
}

test('after a change of the boot time, both sets of runs are kept and labelled by it', async () => {
  const first = await play();
  const both = await play({ bootSeconds: 60 });
  const labels = ['140 s', '60 s'].flatMap((boot) => first.map(({ run }) => `${run} · Boot time ${boot}`));
  assert.deepEqual(
    both.map(({ run }) => run),
    labels,
  );
  assert.deepEqual(
    (await runs()).map(({ name }) => name),
    labels,
  );
  assert.deepEqual(
    both.slice(0, 6).map(({ cost }) => cost),
    first.map(({ cost }) => cost),
  );
  assert.equal(both[6]['paper saturation'], 30);

  const ascending = both.filter(({ run }) => run.includes('ascending')).sort((a, b) => a.cost - b.cost);
  assert.deepEqual(
    ascending.map(({ mark }) => mark),
    ['best', '', '', ''],
  );
});

test('an exact repeat adds nothing, and a run that is stopped is marked unfinished', async () => {
  const before = await table();
  assert.deepEqual(await play({ bootSeconds: 60 }), before);

  const flow = await deploy({ bootSeconds: 60, pace: 'timed', speed: 20 });
  await press(red, flow);
  await until(async () => (await runs()).some(({ unfinished }) => unfinished), 'the first sample');
  await press(red, flow, 'Stop');
  const { payload: rows } = await red.next('rows');
  assert.deepEqual([rows.length, rows.at(-1).mark], [13, 'unfinished']);
  assert.match(rows.at(-1).run, /^Proliot ascending · .*Pace timed/);
  assert.deepEqual(
    (await runs()).filter(({ unfinished }) => unfinished).map(({ name }) => name),
    [rows.at(-1).run],
  );
  await deploy();
});

test('the chart, the scores and the decisions survive a restart', async () => {
  const everything = async () => {
    await red.send(score, { payload: 'report' });
    const names = (await runs()).map(({ name }) => name);
    const lines = names.map((name) => get(`charts/${chart}/run?${new URLSearchParams({ name })}`));
    const { payload: rows } = await red.next('rows');
    return { rows, lines: await Promise.all(lines), history: await get(`nodes/decisions/${allocator}`) };
  };
  const kept = await everything();
  const { from, to, reason, readings } = kept.history.decisions.find(({ run }) => run === 'Eliot ascending');
  assert.deepEqual([from, to], [1, 2]);
  assert.match(reason, /above the limit of 80 %/);
  assert.ok(readings.cpu > 80);

  await restart();
  assert.deepEqual(await table(), kept.rows);
  assert.deepEqual(await everything(), kept);
});

test("clearing the chart clears the table's score node too", async () => {
  await fetch(`${red.url}/headroom/charts/${chart}`, { method: 'DELETE' });
  assert.deepEqual((await play()).map(({ run }) => run).slice(0, 2), ['Proliot ascending', 'Eliot ascending']);
  assert.equal((await runs()).length, 6);
});

test('state that is cut off or lacks a field is set aside, and the nodes work afresh', async () => {
  const damage = (id, edit) => {
    const file = join(userDir, 'headroom', `${id}.state`);
    writeFileSync(file, edit(readFileSync(file, 'utf8')));
  };
  await restart(() => {
    damage(chart, (text) => text.slice(0, text.length / 2));
    damage(score, (text) => text.replace('"figures"', '"other"'));
    damage(allocator, (text) => text.replace('"readings"', '"other"'));
  });
  await until(
    () => red.log.match(/Starting afresh/g)?.length === 3,
    () => red.log,
  );
  assert.deepEqual(await runs(), []);
  assert.equal((await play()).length, 6);
  assert.deepEqual(red.errors(), []);
});
