// The deployed proxy against http-proxy, @fastify/http-proxy, core nodes and HAProxy, before two nginx back ends.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { footprint, median, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { call } from '#support/proxy';
import { findProgram } from '#tools/find-program';
import { answers, serve, startBackends, write, wrk, wrkOnceConnected } from '#support/proxy-bench';
import { freePort } from '#support/wait';

const ROUNDS = 3;

function withRatios(figures) {
  const peers = ['http-proxy', 'fastify', 'core nodes'].filter((peer) => peer in figures);
  return { ...figures, ...Object.fromEntries(peers.map((peer) => [`× ${peer}`, figures.Headroom / figures[peer]])) };
}

const backends = await startBackends();
const [port, peerPort, fastifyPort, limitPort, streamPort] = await Promise.all(
  Array.from({ length: 5 }, () => freePort()),
);

const peer = `
  const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 2000 });
  const proxy = require('http-proxy').createProxyServer({ agent, xfwd: true }).on('error', (error, request, response) => response.destroy());
  const targets = ${JSON.stringify(backends)}.map((url) => ({ target: require('url').parse(url) }));
  let turn = 0;
  http.createServer((request, response) => proxy.web(request, response, targets[turn++ % 2])).listen(${peerPort}, '127.0.0.1', 4096);`;
const fastify = `
  const backends = ${JSON.stringify(backends)};
  let turn = 0;
  const replyOptions = { getUpstream: () => backends[turn++ % 2] };
  require('fastify')()
    .register(require('@fastify/http-proxy'), { upstream: '', replyOptions, undici: { connections: null } })
    .listen({ port: ${fastifyPort}, host: '127.0.0.1', backlog: 4096 });`;
const limit = `
global
  nbthread 1
  maxconn 2000
defaults
  mode http
  option forwardfor
  http-reuse always
  timeout connect 10s
  timeout client 30s
  timeout server 30s
listen bench
  bind 127.0.0.1:${limitPort}
${backends.map((url, index) => `  server s${index} ${new URL(url).host}\n`).join('')}`;

/** Never answers a GET, and echoes anything else. */
const echo = http
  .createServer((request, response) => request.method !== 'GET' && request.pipe(response))
  .listen(0, '127.0.0.1');
await once(echo, 'listening');

const red = await startNodeRed();
try {
  await red.deploy([
    { id: 'proxy', type: 'headroom-proxy', port, backends, wires: [[]] },
    {
      id: 'stream',
      type: 'headroom-proxy',
      port: streamPort,
      backends: [`http://127.0.0.1:${echo.address().port}`],
      wires: [[]],
    },
    { id: 'in', type: 'http in', url: '/via/:path?', method: 'get', wires: [['choose']] },
    {
      id: 'choose',
      type: 'function',
      func: `msg.url = ${JSON.stringify(backends)}[(context.turn = 1 - (context.turn ?? 0))] + '/' + (msg.req.params.path ?? ''); return msg;`,
      wires: [['request']],
    },
    { id: 'request', type: 'http request', method: 'GET', ret: 'bin', persist: true, wires: [['out']] },
    { id: 'out', type: 'http response', wires: [] },
  ]);
  const ours = { url: `http://127.0.0.1:${port}`, pid: red.child.pid };
  await answers(ours.url);
  const servers = {
    Headroom: ours,
    'http-proxy': await serve(process.execPath, ['--no-deprecation', '-e', peer], peerPort),
    fastify: await serve(process.execPath, ['-e', fastify], fastifyPort),
    'core nodes': { url: `${red.url}/via`, pid: red.child.pid },
    HAProxy: await serve(findProgram('haproxy'), ['-q', '-f', write('haproxy.cfg', limit)], limitPort),
  };
  for (const server of Object.values(servers)) await wrk(server, { seconds: 3 });

  const [rates, cpu] = [{}, {}];
  for (const [name, { leftOut = [], run = wrk, ...load }] of Object.entries({
    '100 B': { seconds: 2 },
    '1 MB': { path: '/large', connections: 16, seconds: 2, leftOut: ['core nodes'] },
    '1,000 connections': { connections: 1000, seconds: 3, run: wrkOnceConnected, leftOut: ['core nodes'] },
  })) {
    const contenders = Object.entries(servers).filter(([who]) => !leftOut.includes(who));
    const turns = Object.fromEntries(contenders.map(([who]) => [who, []]));
    for (let round = 0; round < ROUNDS; round++) {
      for (const [who, server] of contenders) {
        // After a rest a server has connections to make and code to compile again.
        await wrk(server, { ...load, seconds: 1 });
        turns[who].push(await run(server, load));
        // What a server has left to do of wrk's requests must not run into the next one's turn.
        await call(server.url);
      }
    }
    const medians = (pick) => Object.fromEntries(contenders.map(([who]) => [who, median(turns[who].map(pick))]));
    const failing = contenders.map(([who]) => who).filter((who) => turns[who].some(({ failed }) => failed));
    rates[name] = { ...withRatios(medians(({ rate }) => rate)), 'had failures': failing.join() };
    cpu[name] = withRatios(medians(({ perCpuSecond }) => perCpuSecond));
  }
  print('Requests/s', rates);
  print('Requests for each second of CPU', cpu);

  const { result: free, p99, max } = await withLoopDelay(red, () => wrk(ours, { seconds: 2 }));
  const blocking = red.evaluate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500));
  const blocked = await wrk(ours, { seconds: 2 });
  await blocking;
  print("The flows' event loop", {
    'delay under full load, ms': { p99, max },
    'requests/s': { 'flows idle': free.rate, 'flows blocked': blocked.rate },
  });

  const memory = { before: await footprint(red) };
  let peak = 0;
  const watch = setInterval(
    async () => (peak = Math.max(peak, await red.evaluate(() => process.memoryUsage.rss() / 2 ** 20))),
    100,
  );
  const upload = http.request(`http://127.0.0.1:${streamPort}`, { method: 'POST' });
  const download = once(upload, 'response').then(([response]) => response.reduce((sum, { length }) => sum + length, 0));
  const [bytes] = await Promise.all([
    download,
    pipeline(Readable.from(Array(1024).fill(Buffer.alloc(2 ** 20))), upload),
  ]);
  clearInterval(watch);
  memory[`peak during ${bytes / 2 ** 30} GB each way`] = { rss: peak };
  for (const half of [1, 2]) {
    for (let requests = 0; requests < 50_000;) requests += (await wrk(ours, { seconds: 1 })).requests;
    for (let aborts = 0; aborts < 2000; aborts++) {
      const client = net.connect(streamPort, '127.0.0.1');
      client.write('GET / HTTP/1.1\r\nHost: bench\r\n\r\n');
      await once(echo, 'request');
      client.resetAndDestroy();
    }
    memory[`after ${half * 50_000} requests and ${half * 2000} aborts`] = await footprint(red);
  }
  print('Memory, MB', memory);
} finally {
  echo.close().closeAllConnections();
  await red.stop();
}
