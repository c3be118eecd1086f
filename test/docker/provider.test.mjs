// npm run suite -- docker
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { dispose, listed, providerContract, signal } from '#support/contract';
import { IMAGE, startDocker } from '#support/docker';
import { scenariosIn } from '#support/fleet-scenarios';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { freePort, until } from '#support/wait';

const SERVER = 'echo "$GREETING" > /index.html; echo "serving with $TOKEN"; httpd -f -p "$PORT" -h /';

let docker;
before(async () => (docker = await startDocker()));
after(() => docker?.stop());

const settingsOf = (more) => ({ provider: 'docker', socket: docker.socket, image: IMAGE, command: SERVER, ...more });
const textAt = async (url) => (await fetch(url)).text();

async function containersOf(label) {
  const filters = encodeURIComponent(JSON.stringify({ label: [`headroom.fleet=${label}`] }));
  return JSON.parse(await docker.call('GET', `/containers/json?all=1&filters=${filters}`)).map(({ Id }) =>
    Id.slice(0, 12),
  );
}

function open(options) {
  const defaults = {
    owner: 'ours',
    installation: 'here',
    env: {},
    allowance: 25,
    http: true,
    network: 'host',
    port: 80,
  };
  return new ThreadedProvider({ kind: 'docker', options: settingsOf({ ...defaults, ...options }) });
}

providerContract(
  'docker',
  () => ({
    open: (owner) => open({ owner, command: 'while :; do :; done' }),
    crash: ({ id }) => docker.call('POST', `/containers/${id}/kill`),
  }),
  { cpu: [5, 140] },
);

test('an image that cannot be had is named', async (t) => {
  const provider = open({ image: `127.0.0.1:${await freePort()}/missing` });
  t.after(() => dispose(provider));
  await assert.rejects(provider.create(1, undefined, signal()), /missing is not here and could not be pulled/);
});

test('a container that only bears the label is counted, and neither judged nor dissolved', async (t) => {
  const body = { Image: IMAGE, Entrypoint: ['/bin/sleep', '600'], Labels: { 'headroom.fleet': 'by-hand' } };
  const { Id } = JSON.parse(await docker.call('POST', '/containers/create', JSON.stringify(body)));
  await docker.call('POST', `/containers/${Id}/start`);
  t.after(() => docker.call('DELETE', `/containers/${Id}?force=1`));
  const provider = open({ owner: 'by-hand' });
  const [{ foreign, outdated }] = await listed(provider);
  await dispose(provider);
  assert.deepEqual([foreign, outdated, (await containersOf('by-hand')).length], [true, false, 1]);
});

describe('in a deployed flow', { concurrency: true }, () => {
  let red, deployFleet;
  before(async () => (deployFleet = scenariosIn((red = await startNodeRed()))));
  after(() => red?.stop());

  test('a published port serves through the proxy, and a paused container is replaced', async (t) => {
    const env = { GREETING: 'hello', TOKEN: 'swordfish' };
    const fleet = await deployFleet(t, settingsOf({ command: `sleep 2; ${SERVER}`, env, healthTimeout: 2 }), {
      proxy: true,
    });
    const { id } = await fleet.event('ready');
    assert.equal(await textAt(fleet.url), 'hello\n');
    assert.match((await fleet.sample()).fleet.instances[0].url, /^http:\/\/127\.0\.0\.1:/);
    const { topic, payload } = await until(() => fleet.output()[0]);
    assert.deepEqual([topic, payload], [id, 'serving with $TOKEN']);

    await docker.call('POST', `/containers/${id}/pause`);
    assert.equal((await fleet.event('failed')).id, id);
    await until(() => fleet.events('ready').length === 2, 'a new container', 90);
  });

  test('a wrong Port gets advice, though Docker accepts on it', async (t) => {
    const fleet = await deployFleet(t, settingsOf({ command: 'httpd -f -p 3000 -h /' }));
    await fleet.status(/^Change Port.*0 ready/);
    assert.deepEqual(fleet.events('ready'), []);
  });

  test('SIGTERM reaches a command inside a script, which has time to finish', async (t) => {
    const env = { WORKER: 'trap "sleep 2; echo finished; exit" TERM; echo working; while :; do sleep 1; done' };
    const fleet = await deployFleet(
      t,
      settingsOf({ role: 'worker', command: 'sh -c "$WORKER"; echo after', env, drainSeconds: 600 }),
    );
    await until(() => fleet.output().length, 'the worker', 90);
    await fleet.send('stop');
    await fleet.event('removed');
    await until(() => fleet.output().some(({ payload }) => payload === 'finished'));
  });

  test('a version that crashes is told with its last lines, and the old one is copied until a good one comes', async (t) => {
    const fleet = await deployFleet(t, settingsOf({ env: { GREETING: 'old' }, network: 'host', trialSeconds: 5 }), {
      proxy: true,
    });
    await fleet.event('ready');
    await fleet.edit({ command: 'echo starting; echo Error: no database >&2; exit 3' });
    const { reason, output } = await fleet.event('failed');
    assert.match(reason, /^it exited with code 3: Error: no database$/);
    assert.deepEqual(output, ['starting', 'Error: no database']);
    await fleet.send(2);
    await fleet.status(/^Correct the new version.* 2 ready$/);
    assert.deepEqual([await textAt(fleet.url), await textAt(fleet.url)], ['old\n', 'old\n']);

    await fleet.edit({ command: SERVER, env: { GREETING: 'new' } });
    await until(() => fleet.events('removed').length === 2, 'the rollout', 120);
    assert.deepEqual([await textAt(fleet.url), await textAt(fleet.url)], ['new\n', 'new\n']);
  });
});

test('two Node-REDs with one flow keep apart; each adopts its own after kill -9, and ends them once unused', async (t) => {
  const flow = [
    { id: 'imported', type: 'headroom-fleet', ...settingsOf({ healthPath: '/', env: { GREETING: 'hello' } }) },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'imported', wires: [[]] },
  ];
  const userDir = scratchFolder();
  const second = await startNodeRed();
  let first = await startNodeRed({ userDir });
  t.after(() => Promise.all([first.stop(), second.stop()]));
  await first.deploy(flow);
  await first.send('allocator', { payload: 2 });
  await first.status('allocator', /^2 ready$/, 90);
  const ids = await containersOf('imported');

  await second.deploy(flow);
  await second.status('allocator', /^1 ready$/, 90);
  await second.deploy([]);
  await first.stop('SIGKILL');
  first = await startNodeRed({ userDir });
  await first.status('allocator', /^2 ready$/, 90);
  assert.deepEqual(await containersOf('imported'), ids);

  await first.deploy([flow[0]]);
  await until(async () => !(await containersOf('imported')).length, 'the containers to go', 90);
});
