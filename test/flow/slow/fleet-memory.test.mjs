// What a fleet of real processes keeps through restarts and deploys, and what it says about mistakes in its settings.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { scenariosIn } from '#support/fleet-scenarios';
import { command, trickle } from '#support/fleet-service';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { backend, call, callInTurn, named } from '#support/proxy';
import { freePort, until } from '#support/wait';

async function decisionsOf(red, id) {
  const { decisions } = await (await fetch(`${red.url}/headroom/nodes/decisions/${id}`)).json();
  return decisions.reverse().map(({ from, to, reason }) => `${from} to ${to}: ${reason}`);
}

describe('a fleet', { concurrency: true }, () => {
  test('serves its proven version after a restart and a Full deploy, and saves no secret in clear text', async (t) => {
    const [options, port] = [
      { userDir: scratchFolder(), settings: { credentialSecret: undefined }, env: { FROM_OUTSIDE: 'outer-secret' } },
      await freePort(),
    ];
    let red = await startNodeRed(options);
    t.after(() => red.stop());
    const flow = (STATUS) => [
      {
        id: 'fleet',
        type: 'headroom-fleet',
        command,
        min: 2,
        env: { STATUS, A: '${FROM_OUTSIDE}', B: 'inner-secret' },
      },
      { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [['events'], []] },
      { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port, wires: [[]] },
    ];
    const servesProven = async () => {
      await red.status('allocator', /^Correct the new version; rollout stopped.* 2 ready$/, 90);
      await red.status('proxy', /2 back ends$/);
      assert.deepEqual(
        new Set((await callInTurn(20, `http://127.0.0.1:${port}`)).map(({ status }) => status)),
        new Set([200]),
      );
    };
    await red.deploy(flow(200));
    await red.status('allocator', /^2 ready$/, 90);
    await red.deploy(flow(500));
    await servesProven();

    await red.stop();
    const folder = join(options.userDir, 'headroom');
    for (const file of readdirSync(folder)) assert.doesNotMatch(readFileSync(join(folder, file), 'utf8'), /-secret/);
    red = await startNodeRed(options);
    await servesProven();
    await red.deploy(flow(500));
    await until(() => red.received('events').length >= 2);
    await servesProven();
    assert.ok(red.received('events').every(({ topic }) => topic !== 'booting'));
    assert.match((await decisionsOf(red, 'allocator')).join('\n'), /new version has failed[^]*after a restart/);
  });

  test('opens the state of 0.2.0: it is still started, and keeps its decisions', async (t) => {
    const [fixture, userDir] = [join(root, 'test/fixtures/0.2.0/fleet'), scratchFolder()];
    cpSync(join(fixture, 'headroom'), join(userDir, 'headroom'), { recursive: true });
    const red = await startNodeRed({ userDir });
    t.after(() => red.stop());
    await red.deploy(JSON.parse(readFileSync(join(fixture, 'flow.json'), 'utf8')));
    await red.status('allocator', /^1 ready$/);
    assert.deepEqual(await decisionsOf(red, 'allocator'), [
      '0 to 1: a message said start',
      '1 to 2: a message asked for 2',
      '2 to 1: after a restart, the fleet has found 0 running where it had 2, and the minimum is 1',
    ]);
    assert.doesNotMatch(red.log, /\[warn\] \[headroom/);
  });

  describe('with a bad version', { concurrency: true }, () => {
    let red, deployFleet;
    before(async () => (deployFleet = scenariosIn((red = await startNodeRed()))));
    after(() => red?.stop());

    test('tries it while asleep, is not woken by an uptime monitor, and wakes with the proven version', async (t) => {
      const parts = { proxy: true, policy: { type: 'headroom-planner', idleSeconds: 3 } };
      const fleet = await deployFleet(t, { command, min: 0 }, parts);
      await fleet.edit({ monitorPaths: '/up' }, 'proxy');
      assert.equal((await call(fleet.url)).status, 200);
      const timer = setInterval(() => call(`${fleet.url}up`).catch(() => {}), 500);
      t.after(() => clearInterval(timer));
      await fleet.status(/^0 ready$/, 120);
      await until(async () => /asleep/.test((await call(`${fleet.url}up`)).text));

      await fleet.edit({ env: { STATUS: 500 } });
      await fleet.status(/^Correct the new version; rollout stopped.* 0 ready$/, 120);
      assert.equal((await call(fleet.url)).status, 200);
    });

    test('goes back when it begins to fail after its trial', async (t) => {
      const FAIL_FILE = join(scratchFolder(), 'fail');
      const fleet = await deployFleet(t, { command, max: 1, trialSeconds: 1 }, { proxy: true });
      await fleet.status(/^1 ready$/);
      await fleet.edit({ env: { FAIL_FILE } });
      await fleet.event('removed');
      writeFileSync(FAIL_FILE, '');
      trickle(t, `${fleet.url}orders`);
      await fleet.status(/^Correct the new version; rollout stopped.* 1 ready$/, 200);
      await until(async () => (await callInTurn(4, `${fleet.url}orders`)).every(({ status }) => status === 200));
    });

    test('goes back when its health path begins to fail after its trial, with one instance as a control', async (t) => {
      const OUTAGE_FILE = join(scratchFolder(), 'outage');
      const settings = { command: `sleep 2; ${command}`, healthPath: '/health', trialSeconds: 1 };
      const fleet = await deployFleet(t, settings);
      await fleet.status(/^1 ready$/, 90);
      await fleet.edit({ env: { OUTAGE_FILE } });
      await until(() => fleet.events('removed').length, 'the rollout', 90);
      writeFileSync(OUTAGE_FILE, '');
      await fleet.status(/^Correct the new version; rollout stopped.* 1 ready$/, 120);
      assert.equal(fleet.events('booting').filter(({ reason }) => /may be failing/.test(reason)).length, 1);
    });

    test('does not take its failing health path for a wrong setting', async (t) => {
      const fleet = await deployFleet(t, { command, healthPath: '/ready' });
      await fleet.status(/^1 ready$/);
      await fleet.edit({ env: { STATUS: 404 } });
      await fleet.status(/^Correct the new version: \/ready answers 404 · 1 ready, 1 booting$/);
      assert.ok(fleet.events('warning').every(({ reason }) => !/Health path/.test(reason)));
    });
  });

  describe('with a mistake in its settings', { concurrency: true }, () => {
    let red, deployFleet;
    before(async () => (deployFleet = scenariosIn((red = await startNodeRed()))));
    after(() => red?.stop());

    for (const [what, settings, advice] of [
      ['a missing command', { command: 'no-such-program' }, /^Check Command/],
      ['a wrong folder', { command, cwd: 'no-such-folder' }, /^Check Folder/],
      ['a command that goes to the background', { command: 'sleep 600 &' }, /^Make Command stay in the foreground/],
    ]) {
      test(`names the setting for ${what}`, async (t) => {
        assert.notEqual((await (await deployFleet(t, settings)).status(advice)).fill, 'green');
      });
    }

    test('names the setting for a port that is in use', async (t) => {
      const { port } = await backend(t, named(''));
      const fleet = await deployFleet(t, { command: `PORT=${port} ${command}` });
      await fleet.status(/^Make Command listen on \$PORT/);
    });

    test("goes on serving at the proxy's port while Min is over Max", async (t) => {
      const fleet = await deployFleet(t, { command }, { proxy: true });
      await fleet.status(/^1 ready$/);
      await fleet.edit({ min: 20 });
      assert.equal((await red.status(fleet.id('proxy'), /Max must be at least Min/)).fill, 'red');
      assert.equal((await call(fleet.url)).status, 200);
      await fleet.edit({ min: 2 });
      await red.status(fleet.id('proxy'), /2 back ends$/, 90);
      assert.match((await decisionsOf(red, fleet.id('allocator'))).at(-1), /^1 to 2: the settings were edited/);
    });

    test('follows no decision about another fleet, and says so', async (t) => {
      const settings = { role: 'worker', command: 'exec sleep 600', warmupSeconds: 0 };
      const [watched, resized] = await Promise.all([deployFleet(t, settings), deployFleet(t, settings)]);
      const decide = async (about, to) =>
        resized.send(to, { fleet: (await about.sample()).fleet, decision: { action: 'allocate', to } });
      await decide(watched, 3);
      assert.equal((await resized.status(/^Choose the same Fleet/)).fill, 'red');
      assert.equal((await resized.sample()).fleet.wanted, 1);
      await decide(resized, 2);
      await resized.status(/^2 ready$/);
    });

    test('refuses a lock that another Node-RED cannot reach', async (t) => {
      const own = await startNodeRed();
      t.after(() => own.stop());
      for (const mode of ['simulated', 'local']) {
        await own.deploy([
          { id: 'broker', type: 'headroom-broker', mode },
          { id: 'fleet', type: 'headroom-fleet', provider: 'flow', lock: 'broker' },
          { id: mode, type: 'headroom-allocator', fleet: 'fleet', wires: [] },
        ]);
        await own.status(mode, /Choose a RabbitMQ broker as Lock/);
      }
    });
  });
});
