// Back ends and clients for the proxy's tests. All listen on loopback, and end with the test `t`.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { parseSettings } from '#nodes/kit/parse';
import { settings } from '#nodes/proxy/settings';
import { ReverseProxy } from '#src/proxy/proxy';
import { freePort, until } from './wait.mjs';

/** A proxy with the node's defaults, outside Node-RED. Each back end's id is its index. */
export async function startProxy(t, backends, options) {
  const port = await freePort();
  const chosen = { ...parseSettings(settings, {}).values, port, interval: 0.05, ...options };
  const proxy = new ReverseProxy(chosen);
  const reports = [];
  proxy.on('statistics', (statistics) => reports.push(statistics));
  proxy.route(backends.map(({ url }, index) => ({ id: String(index), url })));
  t.after(() => proxy.close());
  let listening = false;
  proxy.once('listening', () => (listening = true));
  await until(() => listening);
  return Object.assign(proxy, {
    port,
    chosen,
    reports,
    url: `${chosen.tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    /** Waits for a report, made from now on, that passes the check. */
    reporting(check) {
      const from = reports.length;
      const state = () => `${check}, but the last report is ${JSON.stringify(reports.at(-1))}`;
      return until(() => reports.slice(from).find(check), state);
    },
  });
}

async function listen(t, server, scheme, port = 0) {
  const sockets = new Set();
  server.on('connection', (socket) => {
    server.opened++;
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const kill = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  t.after(kill);
  ({ port } = server.address());
  return Object.assign(server, { opened: 0, sockets, kill, port, url: `${scheme}://127.0.0.1:${port}` });
}

/** `seen` lists the requests that it has received. */
export function backend(t, handler, { tls, port } = {}) {
  const server = tls ? https.createServer(tls, handler) : http.createServer({ maxHeaderSize: 1 << 20 }, handler);
  server.seen = [];
  server.on('request', (request) => server.seen.push(request));
  return listen(t, server, tls ? 'https' : 'http', port);
}

/** Calls `reply(socket, count)` for each read, where `count` is the number of that read on its connection. */
export function rawBackend(t, reply) {
  const serve = (socket, count = 0) => socket.on('data', () => reply(socket, ++count));
  return listen(t, net.createServer(serve), 'http');
}

export const named = (name) => (request, response) => request.resume().on('end', () => response.end(name));
export const echo = (request, response) => request.pipe(response);

/** One request, on a connection of its own unless given an `agent`. */
export async function call(url, { body, ...options } = {}) {
  const request = (url.startsWith('https') ? https : http).request(url, { agent: false, ...options });
  const [response] = await once(request.end(body), 'response');
  const bytes = await buffer(response);
  return Object.assign(response, { status: response.statusCode, bytes, text: bytes.toString('latin1') });
}

/** The answers to `count` requests, one after another. */
export async function callInTurn(count, url, options) {
  const responses = [];
  while (responses.length < count) responses.push(await call(url, options));
  return responses;
}

/** A client that sends just these bytes. What comes back gathers in `text`. */
export function raw(t, port, bytes = '') {
  const socket = Object.assign(net.connect(port, '127.0.0.1').setNoDelay(), { text: '' });
  socket.on('data', (data) => (socket.text += data.toString('latin1'))).on('error', () => {});
  socket.write(bytes, 'latin1');
  t.after(() => socket.destroy());
  const state = (what) => () => `${what}, but got ${JSON.stringify(socket.text.slice(-500))}`;
  return Object.assign(socket, {
    hears: (pattern) => until(() => pattern.test(socket.text) && socket.text, state(pattern)),
    async all() {
      await until(() => socket.closed, state('the connection to close'));
      return socket.text;
    },
  });
}

/** A self-signed certificate for these names, such as `IP:127.0.0.1`. It is its own CA. */
export function certificate(names) {
  const folder = mkdtempSync(join(tmpdir(), 'headroom-tls-'));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test`;
  const rest = `-addext subjectAltName=${names} -keyout key -out cert`;
  execFileSync('openssl', `${request} ${rest}`.split(' '), { cwd: folder, stdio: 'pipe' });
  const [key, cert] = ['key', 'cert'].map((file) => readFileSync(join(folder, file), 'utf8'));
  rmSync(folder, { recursive: true });
  return { key, cert };
}

/** Keeps one request in flight on each of `clients` kept-alive connections until `stop`, which gives the outcomes. */
export function keepLoaded(t, url, clients, optionsOf = () => ({})) {
  const agent = new http.Agent({ keepAlive: true });
  const load = { answers: new Map(), failures: [], count: 0 };
  let running = true;
  const loops = Array.from({ length: clients }, async () => {
    while (running) {
      const options = { method: 'GET', ...optionsOf(load.count++) };
      const { status, text } = await call(url, { agent, ...options }).catch((error) => ({ text: error.message }));
      if (status === 200) load.answers.set(text, (load.answers.get(text) ?? 0) + 1);
      else load.failures.push({ ...options, status, text });
    }
  });
  load.more = (count, from = load.count) => until(() => load.count >= from + count, `${count} more requests`);
  load.stop = async () => {
    running = false;
    await Promise.all(loops);
    agent.destroy();
    return load;
  };
  t.after(load.stop);
  return load;
}
