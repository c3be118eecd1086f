import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startNodeRed } from '#support/node-red';

test("a run's label shows a changed list of setpoints as numbers", async (t) => {
  const red = await startNodeRed();
  t.after(() => red.stop());
  const lists = ['17000, 10000, 20000, 5000, 8000', '17000, 10000, 20000, 5000, 9000'];
  let rows;
  for (const setpoints of lists) {
    await red.deploy([
      { id: 'schedule', type: 'headroom-schedule', setpoints, wires: [[], []] },
      { id: 'score', type: 'headroom-score', wires: [['rows']] },
    ]);
    await red.send('score', { run: 'PID', payload: 9, setpoint: 10, complete: true });
    rows = (await red.next('rows')).payload;
  }
  assert.deepEqual(
    rows.map(({ run }) => run),
    lists.map((list) => `PID · Setpoints ${list}`),
  );
});
