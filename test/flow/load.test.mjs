import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, before, test } from 'node:test';
import { startNodeRed } from '#support/node-red';

let red;
before(async () => (red = await startNodeRed()));
after(() => red.stop());

const flow = (port, url) => [
  { id: 'fleet', type: 'headroom-fleet', provider: 'process', service: 'demo', demoBoot: 0 },
  { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port, wires: [[]] },
  {
    id: 'load',
    type: 'headroom-load',
    fleet: 'fleet',
    url,
    profile: 'constant',
    clients: 2,
    duration: 1,
    // Each client sends at once, so there is a request even if the thread is held up for the whole run.
    think: 0,
    wires: [['tally']],
  },
];

test("a load on a fleet goes to the fleet's own proxy, and never to the program that has taken its port", async (t) => {
  let strayed = 0;
  const stranger = createServer((_request, response) => (strayed++, response.end())).listen(0, '127.0.0.1');
  await once(stranger, 'listening');
  t.after(() => stranger.close());
  const { port } = stranger.address();

  for (const url of ['/events', `http://127.0.0.1:${port}/events`]) {
    await red.deploy(flow(0, url));
    await red.send('load', { payload: 'start' });
    const { payload } = await red.next('tally', 60);
    assert.deepEqual(payload.statuses, { 200: payload.requests });
  }

  await red.deploy(flow(port, `http://127.0.0.1:${port}/events`));
  await red.send('load', { payload: 'start' });
  await red.status('load', /^Give the fleet's proxy a free Port/, 60);
  assert.equal(strayed, 0);
});
