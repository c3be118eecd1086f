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
  const chosen = { ...parseSettings(settings, {}).values, port: 0, interval: 0.05, ...options };
  const proxy = new ReverseProxy(chosen);
  const reports = [];
  proxy.on('statistics', (statistics) => reports.push(statistics));
  proxy.route(backends.map(({ url, healthPath }, index) => ({ id: String(index), url, healthPath })));
  t.after(() => proxy.close());
  const events = [];
  proxy.onEvent((event) => events.push(event));
  const failures = [];
  proxy.on('failed', (reason) => failures.push(reason));
  await until(() => proxy.url);
  return Object.assign(proxy, {
    reports,
    events,
    failures,
    /** Waits for a report, made from now on, that passes the check. */
    reporting(check) {
      const from = reports.length;
      const state = () => `${check}, but the last report is ${JSON.stringify(reports.at(-1))}`;
      return until(() => reports.slice(from).find(check), state);
    },
  });
}

/** Waits until the proxy has told its router's listeners of this event. */
export const heard = (proxy, event) => until(() => proxy.events.find((each) => each.event === event), event, 60);

async function listen(t, server, scheme, port) {
  const sockets = new Set();
  server.on('connection', (socket) => {
    socket.on('close', () => (server.closedAfterUse += Number(socket.bytesRead > 0)));
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(port ?? (await freePort()), '127.0.0.1'), 'listening');
  const kill = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  /** The connections that have carried something, which the proxy's checks of the port do not. */
  const opened = () => server.closedAfterUse + [...sockets].filter(({ bytesRead }) => bytesRead).length;
  t.after(kill);
  ({ port } = server.address());
  return Object.assign(server, {
    closedAfterUse: 0,
    sockets,
    kill,
    port,
    opened,
    url: `${scheme}://127.0.0.1:${port}`,
  });
}

/** `seen` lists the requests that it has received, and `checks` the proxy's own, which `onCheck` answers. */
export function backend(t, handler, { tls, port, onCheck = named('') } = {}) {
  const server = tls ? https.createServer(tls) : http.createServer({ maxHeaderSize: 1 << 20 });
  Object.assign(server, { seen: [], checks: [] }).on('request', (request, response) => {
    const isCheck = request.headers['user-agent'] === 'headroom-check';
    (isCheck ? server.checks : server.seen).push(request);
    (isCheck ? onCheck : handler)(request, response);
  });
  return listen(t, server, tls ? 'https' : 'http', port);
}

/** A back end that leaves its responses in `held`, for the test to end. */
export async function holding(t, options) {
  const held = [];
  return Object.assign(await backend(t, (_, response) => held.push(response), options), { held });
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
