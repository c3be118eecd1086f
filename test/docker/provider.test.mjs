import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { dispose, providerContract, signal } from '#support/contract';
import { IMAGE, noDocker, startDocker } from '#support/docker';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { call } from '#support/proxy';
import { freePort, until } from '#support/wait';

const open = (options) => {
  const defaults = {
    owner: 'ours',
    image: IMAGE,
    command: '',
    env: {},
    allowance: 25,
    http: true,
    network: 'host',
    port: 80,
  };
  return new ThreadedProvider({ kind: 'docker', options: { ...defaults, ...options } });
};

test('a daemon that is not there is named', async (t) => {
  const provider = open({ socket: `${scratchFolder()}/none.sock` });
  t.after(() => provider.close());
  await assert.rejects(provider.list(signal()), /cannot reach Docker at .*none\.sock/);
});

describe('on a real daemon', { skip: noDocker }, () => {
  let docker;
  before(async () => (docker = await startDocker()));
  after(() => docker?.stop());
  const containers = async () => JSON.parse(await docker.call('GET', '/containers/json?all=1'));

  providerContract(
    'docker',
    () => ({
      open: (owner) => open({ socket: docker.socket, owner, command: 'trap exit TERM; while :; do :; done' }),
      crash: ({ id }) => docker.call('POST', `/containers/${id}/kill`),
    }),
    { cpu: [50, 140] },
  );

  test('an image that cannot be had is named', async (t) => {
    const provider = open({ socket: docker.socket, image: `127.0.0.1:${await freePort()}/missing` });
    t.after(() => dispose(provider));
    await assert.rejects(provider.create(1, undefined, signal()), /missing is not here and could not be pulled/);
  });

  test('a deployed fleet serves through the proxy, is adopted after kill -9, and goes when deleted', async (t) => {
    const [userDir, port] = [scratchFolder(), await freePort()];
    const command = 'echo "$GREETING" > /index.html; exec httpd -f -p "127.0.0.1:$PORT" -h /';
    const settings = {
      socket: docker.socket,
      image: IMAGE,
      command,
      network: 'host',
      env: { GREETING: 'hello' },
      drainSeconds: 1,
    };
    let red = await startNodeRed({ userDir });
    t.after(() => red.stop());
    await red.deploy([
      { id: 'fleet', type: 'headroom-fleet', provider: 'docker', healthPath: '/', ...settings },
      { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[]] },
      { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port, wires: [[]] },
    ]);
    await red.send('allocator', { payload: 2 });
    await red.status('allocator', /^2 ready$/, 60);
    assert.equal((await call(`http://127.0.0.1:${port}/`)).text, 'hello\n');
    const ids = (await containers()).map(({ Id }) => Id);

    await red.stop('SIGKILL');
    red = await startNodeRed({ userDir });
    await red.status('allocator', /^2 ready$/, 60);
    assert.deepEqual(
      (await containers()).map(({ Id }) => Id),
      ids,
    );
    await red.deploy([]);
    await until(async () => (await containers()).length === 0, 'the containers to go');
  });
});
