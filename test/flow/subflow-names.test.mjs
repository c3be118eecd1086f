// No two nodes in subflows have the same name in the sidebar.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

test('namesakes are numbered within their subflow, and keep their numbers through partial deploys', async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const instance = (id, z = 'tab') => ({ id, z, type: 'subflow:sub', wires: [] });
  const shared = [
    { id: 'sub', type: 'subflow', name: 'Room', in: [], out: [] },
    ...['heat', 'damp'].map((id) => ({ id, z: 'sub', type: 'headroom-alarm', wires: [] })),
    { id: 'outer', type: 'subflow', name: 'House', in: [], out: [] },
    instance('nested', 'outer'),
    { id: 'house', type: 'subflow:outer', wires: [] },
  ];
  const deployAndList = async (ids) => {
    await red.deploy([...shared, ...ids.map((id) => instance(id))], { type: 'nodes' });
    return until(async () => {
      const listed = await (await fetch(`${red.url}/headroom/nodes/alarms`)).json();
      return listed.length === 2 * (ids.length + 1) && listed.map(({ name }) => name).sort();
    });
  };
  const alarmsIn = (...rooms) => rooms.flatMap((room) => [`${room} / alarm`, `${room} / alarm 2`]);

  assert.deepEqual(await deployAndList(['a', 'b']), alarmsIn('House / Room', 'Room', 'Room 2'));
  assert.deepEqual(await deployAndList(['b']), alarmsIn('House / Room', 'Room 2'));
  assert.deepEqual(await deployAndList(['b', 'c']), alarmsIn('House / Room', 'Room 2', 'Room 3'));
});
