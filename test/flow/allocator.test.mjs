// An operator's controls over a fleet of real processes.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';

const userDir = scratchFolder();
let red = await startNodeRed({ userDir });
after(async () => {
  await red.deploy([]);
  await red.stop();
});

async function deploy(allocator, more = []) {
  await red.deploy([]);
  await red.deploy([
    { id: 'fleet', type: 'headroom-fleet', role: 'worker', command: 'exec sleep 600', min: 1, max: 4 },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[]], ...allocator },
    ...more,
  ]);
}

test("msg.min and msg.max act at once, within the fleet's own limits, until they expire", async () => {
  await deploy();
  await red.send('allocator', { payload: Date.now(), min: 9 });
  await red.status('allocator', /^4 ready \(at least 9\)$/);
  await red.send('allocator', { max: 2 }, { payload: 4 });
  await red.status('allocator', /^2 ready \(at most 2\)$/);
  // The time is read inside Node-RED, so that it has not passed before the message arrives.
  await red.evaluate((RED) => void RED.nodes.getNode('allocator').receive({ max: 2, until: Date.now() + 3000 }));
  await red.status('allocator', /^2 ready$/);
  await red.send('allocator', { payload: 3 });
  await red.status('allocator', /^3 ready$/);
  assert.deepEqual(red.errors(), []);
  await red.send('allocator', { min: 'some' });
  assert.match((await red.next('catch')).error.message, /^msg.min must be a whole number/);
});

test('a limit outlasts a restart', async () => {
  await deploy();
  await red.send('allocator', { min: 2 });
  await red.status('allocator', /^2 ready \(at least 2\)$/);
  await red.stop();
  red = await startNodeRed({ userDir });
  await red.status('allocator', /^2 ready \(at least 2\)$/);
});

test("a timetable holds by its own zone's clock", async () => {
  // This zone is 14 hours ahead of UTC all year.
  const hour = (new Date().getUTCHours() + 14) % 24;
  const rule = (from, count) => `${(hour + from) % 24} to ${(hour + from + 2) % 24}, at least ${count}`;
  await deploy({ timetable: `${rule(0, 2)}\n${rule(10, 4)}`, timeZone: 'Pacific/Kiritimati' });
  await red.status('allocator', /^2 ready \(at least 2\)$/);
  await deploy({ timetable: 'weekdays 8 to 18' });
  assert.equal((await red.status('allocator', /^Timetable: write/)).fill, 'red');
});

test('a count that a function node changes after the planner is obeyed', async () => {
  await deploy({}, [
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', interval: 0.3, wires: [['planner']] },
    { id: 'planner', type: 'headroom-planner', wires: [['floor', 'decisions']] },
    {
      id: 'floor',
      type: 'function',
      func: 'msg.payload = Math.max(3, msg.payload); return msg;',
      wires: [['allocator']],
    },
  ]);
  await red.status('allocator', /^3 ready$/);
  assert.ok(red.received('decisions').every(({ decision }) => decision.action !== 'allocate'));
});
