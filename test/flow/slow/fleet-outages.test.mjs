// Faults that may not be an instance's own, with real processes in a real Node-RED and default settings.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { isAlive, scenariosIn } from '#support/fleet-scenarios';
import { command, pidsOf, trickle } from '#support/fleet-service';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { sleep } from '#support/wait';

let red, deployFleet;
before(async () => (deployFleet = scenariosIn((red = await startNodeRed()))));
after(() => red?.stop());

describe('a fleet of processes', { concurrency: true }, () => {
  test('replaces a lone instance whose handlers hang, once a spare answers', async (t) => {
    const fleet = await deployFleet(t, { command, max: 1 }, { proxy: true });
    const pids = await pidsOf(fleet, 1);
    process.kill(pids['process-1'], 'SIGHUP');
    trickle(t, fleet.url);
    assert.equal((await fleet.status(/^process-1 is unhealthy/)).fill, 'yellow');
    assert.equal((await fleet.event('failed')).id, 'process-1');
    await fleet.status(/^1 ready$/);
    assert.equal((await fetch(fleet.url)).status, 200);
  });

  for (const [what, min, HANG_PATH, healthPath] of [
    ["a lone instance's handlers hang, and a spare's too", 1, '/'],
    ["a lone instance's health path hangs, and a spare's too", 1, '/health', '/health'],
    ["every instance's handlers hang", 2, '/'],
  ]) {
    test(`removes nothing and is yellow while ${what}`, async (t) => {
      const HANG_FILE = join(scratchFolder(), 'hang');
      const fleet = await deployFleet(t, { command, min, healthPath, env: { HANG_FILE, HANG_PATH } }, { proxy: true });
      const pids = await pidsOf(fleet, min);
      writeFileSync(HANG_FILE, '');
      const stop = healthPath ? undefined : trickle(t, fleet.url);
      await fleet.status(min > 1 ? /^Check what the instances share/ : /is unhealthy.*1 booting/);
      if (healthPath) assert.equal((await fetch(fleet.url)).status, 200);
      await sleep(5000);
      assert.deepEqual(
        fleet.events('draining').filter(({ id }) => id in pids),
        [],
      );
      void stop?.();
      rmSync(HANG_FILE);
      await fleet.status(new RegExp(`^${min} ready$`));
    });
  }

  test('is yellow, and removes nothing, while every request fails', async (t) => {
    const fleet = await deployFleet(t, { command, min: 2, env: { STATUS: 500 } }, { proxy: true });
    await pidsOf(fleet, 2);
    trickle(t, fleet.url);
    await fleet.status(/^Check the service.*answers 500 · 2 ready$/);
    assert.deepEqual(fleet.events('draining'), []);
  });

  test('keeps its processes while a mistake in its settings stops it', async (t) => {
    const fleet = await deployFleet(t, { role: 'worker', command: 'echo pid $$; exec sleep 600' });
    const pids = await pidsOf(fleet, 1);
    await fleet.edit({ min: 'two' });
    await sleep(35_000);
    await fleet.edit({ min: 1 });
    await fleet.status(/^1 ready$/);
    assert.ok(isAlive(pids['process-1']));
  });

  test('holds, reports and goes on serving when every health path fails at once', async (t) => {
    const OUTAGE_FILE = join(scratchFolder(), 'down');
    const policy = { type: 'headroom-decider', policy: 'eliot' };
    const fleet = await deployFleet(
      t,
      { command, healthPath: '/health', min: 3, env: { OUTAGE_FILE } },
      { proxy: true, policy },
    );
    const pids = await pidsOf(fleet, 3);
    writeFileSync(OUTAGE_FILE, '');
    await fleet.status(/^Check what the instances share.*0 ready/);
    await fleet.sample(({ fleet }) => fleet.ready === 0 && fleet.unhealthy === 3);
    await sleep(25_000);
    assert.equal((await fetch(fleet.url)).status, 200);
    rmSync(OUTAGE_FILE);
    await fleet.status(/^3 ready$/);
    assert.ok(Object.values(pids).every(isAlive));
    assert.match(red.log, /\[warn\].*Check what the instances share/);
  });
});
