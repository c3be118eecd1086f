// The deployed proxy against http-proxy, @fastify/http-proxy, core nodes and HAProxy, before two nginx back ends.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { footprint, median, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { findProgram } from '#tools/find-program';
import { answers, serve, startBackends, write, wrk, wrkOnceConnected, wrkOnOwnCore } from '#support/proxy-bench';
import { freePort } from '#support/wait';

/** The contenders take many short turns, so that a change in the machine's speed affects them all. */
const ROUNDS = 5;
/** V8 is still compiling a Node proxy after 10,000 requests, so each is warmed by a count, and not by a time. */
const WARM_UP_REQUESTS = 30_000;

function withRatios(figures) {
  const peers = ['http-proxy', 'fastify'].filter((peer) => peer in figures);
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
    HAProxy: await serve(findProgram('haproxy'), ['-q', '-f', write('haproxy.cfg', limit)], limitPort),
  };
  // They are warmed in turns too. After a rest of a minute or two, V8 shrinks its heap and discards the optimised code.
  const needsWarmUp = (who) => who !== 'HAProxy';
  const warmUpRequests = new Map(
    Object.keys(servers)
      .filter(needsWarmUp)
      .map((who) => [servers[who], 0]),
  );
  while (Math.min(...warmUpRequests.values()) < WARM_UP_REQUESTS) {
    for (const [server, count] of warmUpRequests)
      warmUpRequests.set(server, count + (await wrk(server, { seconds: 1 })).requests);
  }

  const [rates, cpu, cores] = [{}, {}, {}];
  const pair = ['Headroom', 'http-proxy'];
  for (const [
    name,
    { only = Object.keys(servers), rounds = ROUNDS, run = wrk, warmUpSeconds = 1, ...load },
  ] of Object.entries({
    '100 B': { seconds: 1 },
    '100 B, own core': { seconds: 1, run: wrkOnOwnCore, only: pair, rounds: 3 },
    '1 MB': { path: '/large', connections: 16, seconds: 1, rounds: 3, warmUpSeconds: 2 },
    '1,000 connections': { connections: 1000, seconds: 1, run: wrkOnceConnected, only: pair, rounds: 3 },
  })) {
    const turns = Object.fromEntries(only.map((who) => [who, []]));
    // Another kind of load makes V8 compile again, so the first round is not counted.
    for (const who of only.filter(needsWarmUp)) await wrk(servers[who], { ...load, seconds: warmUpSeconds });
    for (let round = 0; round < rounds; round++) for (const who of only) turns[who].push(await run(servers[who], load));
    const medians = (pick) => Object.fromEntries(only.map((who) => [who, median(turns[who].map(pick))]));
    const failing = only.filter((who) => turns[who].some(({ failed }) => failed));
    rates[name] = { ...withRatios(medians(({ rate }) => rate)), 'had failures': failing.join() };
    cpu[name] = withRatios(medians(({ perCpuSecond }) => perCpuSecond));
    cores[name] = medians(({ rate, perCpuSecond }) => rate / perCpuSecond);
  }
  print('Requests/s', rates);
  print('Requests for each second of CPU', cpu);
  print('Cores used. Below 1, the proxy has waited for wrk, for nginx or for a core', cores);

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

  // These nodes share the proxy's process, so they run last, where their garbage cannot be charged to the proxy.
  const coreNodes = { url: `${red.url}/via`, pid: red.child.pid };
  await wrk(coreNodes, { seconds: 3 });
  print('Core HTTP nodes', { '100 B': await wrk(coreNodes, { seconds: 2 }) });
} finally {
  echo.close().closeAllConnections();
  await red.stop();
}
