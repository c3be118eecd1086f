// A mock HTTP API on loopback whose services have hidden limits, and flows that call it from a queue.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { QUOTAS } from './quotas.mjs';

const now = () => performance.now() / 1000;

/** `limit` and `down` may be changed while it runs. `latency` is in seconds, and varies by half of it either way. */
class Service {
  down = false;
  /** The bodies of the calls that it has served. */
  served = new Set();
  #waiting = [];
  #working = 0;
  #began = now();

  constructor({ latency = 0.02, status = 429, ...quota }) {
    Object.assign(this, quota, { latency, status, admit: QUOTAS[quota.kind](quota) });
    this.measure();
  }

  /** The figures since the last call, as `simulateApi` gives them. */
  measure() {
    const { since, accepted, refused, worked, latency } = this.counts ?? {};
    this.counts = { since: now(), accepted: 0, refused: 0, worked: 0, latency: 0 };
    const used = ['concurrency', 'workers'].includes(this.kind) ? worked : accepted;
    return {
      used: used / (now() - since) / this.limit,
      refused: refused / (accepted + refused || 1),
      stretch: latency / worked,
      calls: accepted + refused,
    };
  }

  answer(body, response) {
    const wait = this.down ? 1 : this.admit(now() - this.#began, this.limit, this.#working);
    if (!wait) {
      this.#waiting.push({ body, response, arrived: now() });
      return this.#work();
    }
    this.counts.refused++;
    if (this.down === 'reset') response.destroy();
    else response.writeHead(this.down || this.status, this.retryAfter ? { 'retry-after': Math.ceil(wait) } : {}).end();
  }

  #work() {
    while (this.#waiting.length && (this.kind !== 'workers' || this.#working < this.limit)) {
      const { body, response, arrived } = this.#waiting.shift();
      const began = now();
      const finish = () => {
        this.#working--;
        this.counts.accepted++;
        this.counts.worked += now() - began;
        this.counts.latency += now() - arrived;
        this.served.add(body);
        response.end();
        this.#work();
      };
      this.#working++;
      setTimeout(finish, 1000 * this.latency * (0.5 + Math.random()));
    }
  }
}

/** Serves each of `{ name: quota }` at `url + name`. */
export async function startQuotaApi(quotas) {
  const services = Object.fromEntries(Object.entries(quotas).map(([name, quota]) => [name, new Service(quota)]));
  const server = createServer((request, response) => {
    let body = '';
    request.on('data', (chunk) => (body += chunk));
    request.on('end', () => services[request.url.slice(1)].answer(body, response));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    services,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** For each name: consumer → http request → ack, with an adaptive node, all at their defaults. */
export const callingFlow = (rabbit, api, names = Object.keys(api.services)) => [
  { id: 'broker', type: 'headroom-broker', url: rabbit.url },
  { id: 'ack', type: 'headroom-ack', action: 'result', wires: [] },
  ...names.flatMap((name) => [
    { id: name, type: 'headroom-consumer', broker: 'broker', queue: name, wires: [[`call-${name}`], [`pace-${name}`]] },
    { id: `call-${name}`, type: 'http request', method: 'POST', url: api.url + name, persist: true, wires: [['ack']] },
    { id: `pace-${name}`, type: 'headroom-adaptive', goal: 'accepted', wires: [[name]] },
  ]),
];
