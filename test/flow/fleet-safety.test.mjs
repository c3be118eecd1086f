// Healing and rollouts of real processes in a real Node-RED, with default settings.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { settings } from '#nodes/fleet/fleet-settings';
import { parseSettings } from '#nodes/kit/parse';
import { isAlive, scenariosIn } from '#support/fleet-scenarios';
import { command, pidsOf, trickle } from '#support/fleet-service';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { sleep, until } from '#support/wait';

let red, deployFleet;
before(async () => (deployFleet = scenariosIn((red = await startNodeRed()))));
after(() => red?.stop());

describe('a fleet of processes', { concurrency: true }, () => {
  for (const [what, signal, reason, more, proxy] of [
    ['is suspended', 'SIGSTOP', /does not answer/],
    ['is suspended, by its health path', 'SIGSTOP', /does not answer/, { healthPath: '/health' }],
    ['closes its listener', 'SIGUSR2', /nothing listens/],
    ['answers no request of the proxy', 'SIGHUP', /does not answer/, {}, true],
    ['alone answers 500', 'SIGINT', /answers 500 where others do not/, { healthPath: '/health' }, true],
  ]) {
    test(`replaces an instance that ${what}`, async (t) => {
      const fleet = await deployFleet(t, { command, min: 2, max: 2, ...more }, { proxy });
      const pids = await pidsOf(fleet, 2);
      if (proxy) trickle(t, fleet.url);
      process.kill(pids['process-1'], signal);
      assert.equal((await fleet.status(/process-1 is unhealthy.*1 ready, 1 unhealthy/)).fill, 'yellow');
      const failure = await fleet.event('failed');
      assert.match(failure.reason, reason);
      assert.deepEqual([failure.id, failure.output[0]], ['process-1', `pid ${pids['process-1']}`]);
      await fleet.status(/^2 ready$/);
      assert.deepEqual(Object.values(pids).map(isAlive).sort(), [false, true]);
    });
  }

  test('replaces a worker that is suspended', async (t) => {
    const fleet = await deployFleet(t, { role: 'worker', command: 'echo pid $$; exec sleep 600' });
    process.kill((await pidsOf(fleet, 1))['process-1'], 'SIGSTOP');
    const { id, reason } = await fleet.event('failed');
    assert.equal(id, 'process-1', reason);
    await fleet.status(/^1 ready$/);
  });

  test('replaces the instance that a message names, after the trial of the new one', async (t) => {
    const fleet = await deployFleet(t, { command, max: 1 }, { proxy: true });
    await pidsOf(fleet, 1);
    const stop = trickle(t, fleet.url);
    await fleet.send('replace process-9');
    await until(() => red.errors().some((text) => /^Name an instance, as in "replace process-1"/.test(text)));
    await fleet.send('Replace process-1');
    assert.equal((await fleet.event('removed')).id, 'process-1');
    assert.deepEqual(new Set(await stop()), new Set([200]));
  });

  test('keeps its good workers when the new command ends after 2 s', async (t) => {
    const fleet = await deployFleet(t, { role: 'worker', command: 'echo pid $$; exec sleep 600', min: 3 });
    const pids = await pidsOf(fleet, 3);
    await fleet.edit({ command: 'sleep 2; echo no database >&2; exit 1' });
    await fleet.status(/^Correct the new version.*exited with code 1: no database · 3 ready$/);
    assert.deepEqual((await fleet.event('failed')).output, ['no database']);
    await fleet.send(4);
    await pidsOf(fleet, 4);
    assert.ok(Object.values(pids).every(isAlive));
  });

  for (const proxy of [true, false]) {
    test(`keeps the old version when the new one is healthy and answers 500, ${proxy ? 'with' : 'without'} traffic`, async (t) => {
      const fleet = await deployFleet(t, { command, healthPath: '/health', min: 2 }, { proxy });
      const pids = await pidsOf(fleet, 2);
      if (proxy) trickle(t, `${fleet.url}orders`);
      await fleet.edit({ env: { STATUS: 500 } });
      await fleet.status(/^Correct the new version.*(errors|500).* · 2 ready$/);
      assert.ok(Object.values(pids).every(isAlive));
    });
  }

  test('changes its command under a Max of 1 with no request failing', async (t) => {
    const fleet = await deployFleet(t, { command, max: 1 }, { proxy: true });
    await pidsOf(fleet, 1);
    const stop = trickle(t, fleet.url);
    await fleet.edit({ command: `${command} v2` });
    await fleet.event('removed');
    await sleep(500);
    assert.deepEqual(new Set(await stop()), new Set([200]));
  });

  test('advises on a command that does not listen, and takes its correction at once', async (t) => {
    const fleet = await deployFleet(t, { command: 'echo listening on 3000; exec sleep 600', max: 1 });
    assert.equal((await fleet.status(/^Make Command listen on 127.0.0.1:\$PORT/)).fill, 'yellow');
    const [{ ageSeconds, ...instance }] = await fleet.instances();
    assert.deepEqual(instance, { id: 'process-1', state: 'booting', lastOutput: 'listening on 3000' });
    assert.ok(ageSeconds >= 5);
    await fleet.edit({ command });
    await fleet.status(/^1 ready$/);
  });

  test('keeps what works when Health path is mistyped, and says which setting to check', async (t) => {
    const fleet = await deployFleet(t, { command, healthPath: '/health', env: { STATUS: 404 }, healthTimeout: 1 });
    const pids = await pidsOf(fleet, 1);
    await fleet.edit({ healthPath: '/helth' });
    await fleet.status(/^Check Health path: \/helth answers 404 · 1 ready$/);
    await fleet.send(2);
    await fleet.status(/^Check Health path: \/helth answers 404 · 1 ready, 1 booting$/);
    assert.ok(isAlive(pids['process-1']));
  });

  test('takes a server that leaves connections open for ready', async (t) => {
    const server =
      "net.createServer({ allowHalfOpen: true }, (s) => s.on('error', Boolean).on('data', () => s.end('HTTP/1.0 200 OK\\r\\n\\r\\n')))";
    const fleet = await deployFleet(t, {
      command: `"${process.execPath}" -e "${server}.listen(process.env.PORT, '127.0.0.1')"`,
    });
    assert.equal((await fleet.event('ready')).id, 'process-1');
  });

  test('in a dry run starts nothing, and shows what is wanted beside what runs', async (t) => {
    const fleet = await deployFleet(t, { command, min: 2 }, { allocator: { dryRun: true } });
    await fleet.send(4);
    const sample = await fleet.sample(({ fleet }) => fleet.wanted === 4);
    assert.deepEqual([sample.fleet.shadow, sample.fleet.instances, fleet.output()], [true, [], []]);
    await fleet.edit({ dryRun: false }, 'allocator');
    await fleet.status(/^2 ready$/);
    await fleet.edit({ dryRun: true }, 'allocator');
    await fleet.edit({ max: 1, min: 1 });
    await fleet.send('stop');
    await fleet.sample();
    assert.equal((await fleet.sample()).fleet.ready, 2);
  });

  test('tells why it changes, and once stopped stays so and shows it', async (t) => {
    const fleet = await deployFleet(t, { role: 'worker', command: 'exec sleep 600' });
    await fleet.status(/^1 ready$/);
    await fleet.send(2, { decision: { action: 'allocate', reason: 'the backlog is 90', to: 2 } });
    await fleet.status(/^2 ready$/);
    await until(() => fleet.events('booting').some(({ reason }) => reason === 'the backlog is 90'));
    await until(() => /\[info\].*process-2 booting: the backlog is 90/.test(red.log));

    await fleet.send('stop');
    await until(() => fleet.events('removed').length === 2);
    await fleet.edit({ name: 'redeployed' });
    await fleet.sample();
    const sample = await fleet.sample();
    assert.deepEqual([sample.fleet.stopped, sample.fleet.ready, await fleet.instances()], [true, 0, []]);
    await fleet.send('start');
    await fleet.status(/^1 ready$/);
  });

  test('that were containers removes those with the change of provider, and tells of those of another Label', async (t) => {
    const [socket, deleted] = [join(scratchFolder(), 'docker.sock'), []];
    const container = { Id: 'abc', State: 'running', Status: 'Up', Created: 0, Labels: { 'headroom.settings': 'old' } };
    const daemon = createServer(({ method, url }, response) => {
      if (method === 'DELETE') deleted.push(url);
      if (url === '/version') response.end('{"ApiVersion":"1.41"}');
      else if (url.includes('/containers/json')) response.end(JSON.stringify(deleted.length ? [] : [container]));
      else response.writeHead(404).end();
    });
    await once(daemon.listen(socket), 'listening');
    t.after(() => daemon.close());

    const fleet = await deployFleet(t, { provider: 'docker', socket, image: 'any', role: 'worker', owner: 'shop' });
    await until(() => fleet.events('ready').length === 1, 'its adoption', 90);
    await fleet.edit({ owner: '' });
    await until(() => fleet.events('ready').length === 2, 'its adoption with no Label', 90);
    await red.logged(/\[warn\].*headroom.fleet=shop at .* is left running/);
    assert.deepEqual(deleted, []);
    await fleet.edit({ provider: 'simulated' });
    await until(() => deleted.length, 'its removal', 90);
  });

  test('gives a sample at once when a request meets it empty, and serves that request', async (t) => {
    const parts = { proxy: { waitTimeout: 90 }, monitor: { interval: 3600 } };
    const fleet = await deployFleet(t, { command, min: 0 }, parts);
    await fleet.status(/^0 ready$/);
    const sampled = fleet.sample();
    const answer = fetch(fleet.url);
    assert.equal((await sampled).fleet.requests.waiting, 1);
    await fleet.send(1);
    assert.equal((await answer).status, 200);
  });
});

test('a fleet that no node uses does not run, whether its tab is disabled or deleted', async () => {
  const fleet = { id: 'fleet', type: 'headroom-fleet', role: 'worker', command: 'echo pid $$; exec sleep 600' };
  const allocator = { id: 'allocator', type: 'headroom-allocator', z: 'only', fleet: 'fleet', wires: [[], ['output']] };
  const tab = { id: 'only', type: 'tab', label: 'Only' };
  for (const [unused, type] of [
    [[fleet, { ...tab, disabled: true }, allocator], 'full'],
    [[fleet], 'nodes'],
  ]) {
    await red.deploy([fleet, tab, allocator]);
    const pid = (await red.next('output')).payload.slice(4);
    await red.deploy(unused, { type });
    await until(() => !isAlive(pid));
    await red.deploy(unused);
    await sleep(500);
    assert.deepEqual((await (await fetch(`${red.url}/headroom/nodes/instances/fleet`)).json()).instances, []);
  }
});

test('an empty Command is a problem of the setting, except for Docker and the demo', () => {
  const problemWith = (raw) => parseSettings(settings, raw).problems.command;
  assert.equal(problemWith({ command: ' ' }), 'Command is required');
  assert.deepEqual([{ provider: 'docker' }, { service: 'demo' }].map(problemWith), [undefined, undefined]);
});
