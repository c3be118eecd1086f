// The example flows of each release must open and run in every later version.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { after, before, test } from 'node:test';
import { idOf, press, runExperiment } from '#support/experiments';
import { root, startNodeRed, tap } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { startService } from '#support/tabs';
import { freePort } from '#support/wait';

/** Each example as `{ release, name, text }`. An example that a release left unchanged is listed once. */
const examples = ['0.1.0', '0.2.0']
  .flatMap((release) => {
    const folder = join(root, 'test/fixtures', release, 'examples');
    const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.json'));
    return files.map((file) => ({
      release,
      name: file.slice(0, -'.json'.length).replaceAll(sep, '/'),
      text: readFileSync(join(folder, file), 'utf8'),
    }));
  })
  .filter(({ text }, index, all) => all.findIndex((other) => other.text === text) === index);

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(() => Promise.all([red?.stop(), rabbit?.stop()]));

/** As released, but with every address one of this test's own, and a demo service that boots at once. */
async function released(text, api) {
  const [port, nobody] = [await freePort(), await freePort()];
  const changes = {
    'headroom-broker': () => ({ url: rabbit.url }),
    'headroom-proxy': ({ backends }) => ({ port, ...(backends && { backends: `http://127.0.0.1:${nobody}` }) }),
    'headroom-load': ({ url }) => url && { url: url.replace(/:\d+/, `:${port}`) },
    'http request': () => ({ url: api.node.url }),
    'headroom-fleet': () => ({ demoBoot: 0, demoUrl: rabbit.url }),
  };
  return JSON.parse(text).map((node) => ({ ...node, ...changes[node.type]?.(node) }));
}

const SCORED = {
  'Lab/Proliot Table II': 6,
  'Lab/Prefetch Table 4.1': 21,
  'Lab/Planner Proliot and HPA': 3,
  'Lab/Planner KEDA and Knative': 2,
  'Lab/Replay my own trace': 1,
};

/** They need a cluster, an account or a server of the user's own, so they are opened and not started. */
const NEED_MORE = /MQTT sensor|Providers\/(AWS|Docker|Kubernetes|Dry run)|fixed back ends|Prometheus/;

const FEEDS_THE_LOOP = /^(Publish|Add|Temperature|Order|Reading|Ask)/;

for (const { release, name, text } of examples) {
  test(`${release}'s ${name} ${NEED_MORE.test(name) ? 'opens' : 'runs'}`, async (t) => {
    const flow = await released(text, await startService(t, () => 200));
    const logged = red.log.length;
    if (name in SCORED) {
      const [rows] = await runExperiment(red, flow, SCORED[name], 300);
      assert.ok(rows.every((row) => (row.energy ?? row.rmse) > 0));
    } else if (NEED_MORE.test(name)) {
      await red.deploy(flow);
      const exists = (RED, ids) => ids.every((id) => RED.nodes.getNode(id));
      const ours = flow.filter(({ type }) => type.startsWith('headroom-')).map(({ id }) => id);
      assert.ok(await red.evaluate(exists, ours));
    } else {
      await runLoop(flow);
    }
    // An example with a Catch node of its own shows a failure on purpose.
    if (!flow.some(({ type }) => type === 'catch')) assert.deepEqual(red.errors(), []);
    assert.doesNotMatch(red.log.slice(logged), /\[error\]/);
    await red.deploy([]);
  });
}

/** Presses the buttons, and waits for the loop's result: what is charted, or else a delivery or a fleet's event. */
async function runLoop(flow) {
  const ofKind = (kind) => flow.find(({ type }) => type === `headroom-${kind}`);
  const end = ofKind('chart') ?? ofKind('ack');
  const wiredToEnd = (wires) => wires.includes(end?.id);
  const sources = flow.filter(({ wires = [] }) => wires.some(wiredToEnd));
  for (const { id, wires } of sources) tap(flow, id, 'result', wires.findIndex(wiredToEnd));
  if (!end) tap(flow, idOf(flow, 'allocator'), 'result');

  const consumer = ofKind('consumer');
  if (consumer && flow.some(({ type }) => type === 'http request')) await rabbit.fill(consumer.queue, 3);
  await red.deploy(flow);
  await press(red, flow);
  const inputs = flow.filter(({ type, name }) => type === 'inject' && FEEDS_THE_LOOP.test(name));
  if (consumer && inputs.length) await red.status(consumer.id, /in flight|\d waiting/);
  for (const { id } of inputs) await red.send(id);
  await red.next('result', 90);
}
