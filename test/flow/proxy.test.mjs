// The proxy node in a real Node-RED.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { backend, call, callInTurn, holding, named } from '#support/proxy';
import { freePort, until } from '#support/wait';

const options = { userDir: scratchFolder(), execArgv: ['--require', join(root, 'test/support/thread-faults.cjs')] };
let red = await startNodeRed(options);
after(() => red.stop());

const flowOf = (servers, settings) => [
  { id: 'proxy', type: 'headroom-proxy', port: 0, backends: servers.map(({ url }) => url), wires: [[]], ...settings },
];
const shownUrl = async (pattern = /back end/) =>
  `http://127.0.0.1:${/^port (\d+)/.exec((await red.status('proxy', pattern)).text)[1]}`;

test('port 0 takes a free port and keeps it, and the status names a back end that dies with no traffic', async (t) => {
  const servers = [await backend(t, named('a')), await backend(t, named('b'))];
  await red.deploy(flowOf(servers.slice(0, 1)));
  const url = await shownUrl(/1 back end$/);
  await red.deploy(flowOf(servers, { headerTimeout: 10 }));
  assert.equal(await shownUrl(/2 back ends$/), url);

  servers[1].kill();
  const down = `127.0.0.1:${servers[1].port} is down`;
  assert.equal((await red.status('proxy', new RegExp(`${down} \\(ECONNREFUSED\\)`))).fill, 'yellow');
  await until(() => red.log.includes(down));
  assert.equal((await call(url)).text, 'a');
});

test('a thread that crashes or stops answering is restarted, with its port, routes and totals', async (t) => {
  await red.deploy([]);
  await red.deploy([...flowOf([await backend(t, named('a'))]), { id: 'metrics', type: 'headroom-metrics', wires: [] }]);
  const url = await shownUrl(/1 back end$/);
  for (const [fault, cause] of [
    ['crash', /a test has crashed it/],
    ['hang', /it stopped answering/],
  ]) {
    await red.evaluate((_, fault) => {
      const channel = new BroadcastChannel('thread-faults');
      channel.postMessage(fault);
      channel.close();
    }, fault);
    assert.match((await red.next('catch', 60)).error.message, cause);
    assert.equal((await until(() => call(url).catch(() => false))).text, 'a');
  }
  assert.match((await call(`${red.url}/headroom/metrics`)).text, /^headroom_proxy_served_total\{node="proxy".*\} 2$/m);
});

test('a sticky client stays with its back end through a redeploy and a restart', async (t) => {
  const servers = [await backend(t, named('a')), await backend(t, named('b'))];
  await red.deploy(flowOf(servers, { sticky: 'cookie' }));
  const first = await call(await shownUrl(/2 back ends$/));
  const headers = { cookie: first.headers['set-cookie'][0].split(';')[0] };
  const stays = async () => {
    const responses = await callInTurn(4, await shownUrl(/2 back ends$/), { headers });
    assert.equal(responses.map(({ text }) => text).join(''), first.text.repeat(4));
  };
  await red.deploy(flowOf(servers.toReversed(), { sticky: 'cookie' }));
  await stays();
  await red.stop();
  red = await startNodeRed(options);
  await stays();
});

test('without Start on deploy, the port is closed and no back end is checked until a message says start', async (t) => {
  const [server, port] = [await backend(t, named('a')), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  let connections = 0;
  server.on('connection', () => connections++);
  await red.deploy([]);
  await red.deploy(flowOf([server], { port, autoStart: false }));
  assert.equal((await red.status('proxy', /stopped: send start/)).fill, 'grey');
  await assert.rejects(call(url), /ECONNREFUSED/);
  assert.equal(connections, 0);

  for (const headerTimeout of [10, 11]) {
    await red.send('proxy', { payload: 'start' });
    await red.status('proxy', /1 back end$/);
    await red.deploy(flowOf([server], { port, autoStart: false, headerTimeout }));
    assert.equal((await call(url)).text, 'a');
    await red.send('proxy', { payload: 'stop' });
    await red.status('proxy', /stopped: send start/);
    await until(() =>
      call(url).then(
        () => false,
        ({ code }) => code === 'ECONNREFUSED',
      ),
    );
  }
});

test('stop lets a request that waits for a busy back end finish too', async (t) => {
  const server = await holding(t);
  await red.deploy([]);
  await red.deploy(flowOf([server], { maxPerBackend: 1, waitTimeout: 30, interval: 0.1, wires: [['statistics']] }));
  const url = await shownUrl(/1 back end$/);
  const calls = [call(url), call(url)];
  await until(() => red.received('statistics').some(({ proxy }) => proxy.waiting));
  await red.send('proxy', { payload: 'stop' });
  await red.status('proxy', /stopped/);
  for (const index of [0, 1]) (await until(() => server.held[index])).end('done');
  for (const { text } of await Promise.all(calls)) assert.equal(text, 'done');
});

test('a port that is in use is reported at each start', async (t) => {
  const server = await backend(t, named('a'));
  await red.deploy([]);
  await red.deploy(flowOf([server], { port: server.port, autoStart: false }));
  for (let starts = 0; starts < 2; starts++) {
    await red.status('proxy', /stopped: send start/);
    await red.send('proxy', { payload: 'start' });
    await red.status('proxy', /is in use/);
    await red.send('proxy', { payload: 'stop' });
  }
});

test('without Start on deploy, a proxy listens while its fleet is started, also through a redeploy', async () => {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flow = (max) => [
    { id: 'fleet', type: 'headroom-fleet', service: 'demo', demoBoot: 0, autoStart: false, max },
    { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
    ...flowOf([], { port, fleet: 'fleet', autoStart: false }),
  ];
  await red.deploy(flow(2));
  await red.status('proxy', /stopped: start the fleet/);
  await assert.rejects(call(url), /ECONNREFUSED/);
  await red.send('allocator', { payload: 'start' });
  await red.status('proxy', /1 back end$/);
  await red.deploy(flow(3));
  assert.equal((await call(`${url}/events`)).status, 200);
  await red.send('allocator', { payload: 'stop' });
  await red.status('proxy', /stopped: start the fleet/);
});
