// What needs no real daemon. The rest is in test/docker.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { signal } from '#support/contract';
import { scratchFolder } from '#support/install';

function open(t, socket) {
  const options = { socket, owner: 'ours', image: 'any', command: '', env: {}, allowance: 100, http: false };
  const provider = new ThreadedProvider({ kind: 'docker', options });
  t.after(() => provider.close());
  return provider;
}

test('a daemon that is not there is named', async (t) => {
  const provider = open(t, join(scratchFolder(), 'none.sock'));
  await assert.rejects(provider.list(signal()), /cannot reach Docker at .*none\.sock/);
});

test("a refusal is told in the daemon's own words, or in those of a proxy before it", async (t) => {
  const socket = join(scratchFolder(), 'docker.sock');
  let body = JSON.stringify({ message: 'Get "http://registry/v2/": refused' });
  const server = createServer((request, response) => response.writeHead(500).end(body));
  await once(server.listen(socket), 'listening');
  t.after(() => server.close());

  const provider = open(t, socket);
  await assert.rejects(provider.list(signal()), { message: 'Docker answered 500: Get "http://registry/v2/": refused' });
  body = 'Bad gateway';
  await assert.rejects(provider.list(signal()), { message: 'Docker answered 500: Bad gateway' });
});

test('a container that has ended is cleared away, but not in a dry run', async (t) => {
  const [socket, deleted] = [join(scratchFolder(), 'docker.sock'), []];
  const container = { Id: 'abc', State: 'exited', Status: 'Exited (1)', Labels: { 'headroom.settings': 'old' } };
  const server = createServer(({ method, url }, response) => {
    if (method === 'DELETE') deleted.push(url);
    if (url === '/version') response.end('{"ApiVersion":"1.41"}');
    else if (url.includes('/containers/json')) response.end(JSON.stringify([container]));
    else response.writeHead(404).end();
  });
  await once(server.listen(socket), 'listening');
  t.after(() => server.close());

  const provider = open(t, socket);
  assert.deepEqual([(await provider.list(signal(), true)).instances, deleted], [[], []]);
  assert.equal((await provider.list(signal())).instances[0].ended, 'it exited with code 1');
  assert.equal(deleted.length, 1);
});

test('where the daemon refuses a CPU limit, containers run without one, and that is told', async (t) => {
  const [socket, created] = [join(scratchFolder(), 'docker.sock'), []];
  const message =
    'NanoCPUs can not be set, as your kernel does not support CPU CFS scheduler or the cgroup is not mounted';
  const server = createServer(async (request, response) => {
    if (request.url.includes('/containers/json')) return response.end('[]');
    if (!request.url.includes('/containers/create')) return response.end('{"ApiVersion":"1.41"}');
    const { HostConfig } = JSON.parse((await request.toArray()).join(''));
    if (HostConfig.NanoCpus) return response.writeHead(400).end(JSON.stringify({ message }));
    response.end(JSON.stringify({ Id: `c${created.push(HostConfig)}` }));
  });
  await once(server.listen(socket), 'listening');
  t.after(() => server.close());

  const provider = open(t, socket);
  await provider.create(2, undefined, signal());
  assert.equal(created.length, 2);
  assert.match((await provider.list(signal())).notice, /cannot limit CPU/);
});

test("CPU is right where the system's total leaves out idle time, as Podman's does", async (t) => {
  const socket = join(scratchFolder(), 'podman.sock');
  const server = createServer(({ url }, response) => {
    const tenthOfACore = Math.round(performance.now() * 1e5);
    const cpu_stats = { cpu_usage: { total_usage: tenthOfACore }, system_cpu_usage: tenthOfACore, online_cpus: 4 };
    response.end(JSON.stringify(url === '/version' ? { ApiVersion: '1.41' } : { cpu_stats }));
  });
  await once(server.listen(socket), 'listening');
  t.after(() => server.close());
  const [{ cpu }] = await open(t, socket).measure(['a'], signal());
  assert.ok(cpu > 0 && cpu < 300, `${cpu} % should be about 10, and the system's total would give 400`);
});
