// Consumer flows side by side in one Node-RED, each on a tab of its own, so that tests which mostly wait can overlap.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { freePort } from './wait.mjs';

export const upTo = (length) => Array.from({ length }, (_, index) => index);
export const numbers = (messages) => messages.map(({ payload }) => Number(payload));
export const json = { contentType: 'application/json' };
export const quorum = (more) => ({ arguments: { 'x-queue-type': 'quorum', ...more } });
export const acking = (id, settings) => ({ id, type: 'headroom-ack', ...settings, wires: [] });

const deployed = new WeakMap();

/** Deploys take turns, and restart only the nodes that have changed. */
function deploy(red, name, nodes) {
  if (!deployed.has(red)) deployed.set(red, { tabs: new Map(), turn: Promise.resolve() });
  const all = deployed.get(red);
  const mine = all.turn.then(() => red.deploy([...all.tabs.set(name, nodes).values()].flat(), { type: 'nodes' }));
  all.turn = mine.catch(() => {});
  return mine;
}

/**
 * A tab that lasts as long as the test. Its methods are those of the Node-RED, for the ids of this tab. Errors go to the
 * probe `errors`, and to the nodes in `caught`.
 */
export function openTab(t, red, name) {
  const own = (id) => `${name}_${id}`;
  const place = (node) => ({
    ...node,
    id: own(node.id),
    ...(node.broker && { broker: own(node.broker) }),
    ...(node.wires && { z: own('tab'), wires: node.wires.map((output) => output.map(own)) }),
  });
  t.after(() => deploy(red, name, []));

  const tab = {
    id: own,
    deploy(flow, caught = []) {
      const frame = [
        { id: 'tab', type: 'tab', label: name },
        { id: 'catcher', type: 'catch', wires: [['errors', ...caught]] },
      ];
      return deploy(red, name, [...frame, ...flow].map(place));
    },
    errors: () => tab.received('errors').map(({ error }) => error.message),
    /** Waits until the consumer has nothing left, in the flow or at the broker. */
    idle: () => tab.status('consumer', /(^|\s)0 of \d+ in flight, 0 waiting$/),
    logged: (pattern) => red.logged(pattern),
  };
  for (const method of ['send', 'received', 'take', 'next', 'status']) {
    tab[method] = (id, ...rest) => red[method](own(id), ...rest);
  }
  return tab;
}

/** An HTTP service on loopback. `answer(body)` gives a status, `[status, headers]`, or nothing to leave the call open. */
export async function startService(t, answer) {
  const calls = [];
  const server = createServer(async (request, response) => {
    // After a 303, `http request` sends a GET that still bears the length of the POST's body. The next request on that
    // connection would be read as the missing body, and be answered with 400.
    if (request.method === 'GET') response.setHeader('connection', 'close');
    const body = request.method === 'GET' ? '' : Buffer.concat(await request.toArray()).toString();
    const [status, headers] = [answer(body, calls, request)].flat();
    calls.push({ body, status, at: Date.now() });
    if (status) response.writeHead(status, headers).end();
  });
  // Only the client closes an idle connection, so no call meets one that is being closed.
  server.keepAliveTimeout = 0;
  const port = await freePort();
  const listen = () => once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  await listen();
  t.after(close);

  const node = {
    id: 'call',
    type: 'http request',
    method: 'POST',
    url: `http://127.0.0.1:${port}/`,
    wires: [['result']],
  };
  return { calls, node, close, reopen: listen };
}
