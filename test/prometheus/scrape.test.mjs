import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '#support/install';
import { adminAuth, headersOf } from '#support/login';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { end, tethered } from '#support/tether';
import { freePort, until } from '#support/wait';
import { findProgram } from '#tools/find-program';

const TOKEN = 'a-token-for-prometheus';
const RULES = join(root, 'docs/prometheus-alerts.yaml');

/** Returns a function that calls Prometheus' HTTP API. */
async function startPrometheus(t, target) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const job = {
    job_name: 'headroom',
    metrics_path: '/headroom/metrics',
    authorization: { credentials: TOKEN },
    static_configs: [{ targets: [target] }],
  };
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [RULES],
    scrape_configs: [job],
  };
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config));
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=127.0.0.1:${port}`];
  const server = tethered(findProgram('prometheus'), flags, { PATH: process.env.PATH, HOME: folder });
  t.after(() => end(server));
  let log = '';
  server.stderr.on('data', (text) => (log += text));
  const isReady = () => {
    if (server.signalCode) throw new Error(`Prometheus ended:\n${log}`);
    return log.includes('Server is ready');
  };
  await until(isReady, () => log, 120);
  return async (path) => (await (await fetch(`http://127.0.0.1:${port}/api/v1/${path}`)).json()).data;
}

test('Prometheus scrapes every kind of node with a token, and the alert rules fire', async (t) => {
  const rabbit = await startRabbit();
  t.after(() => rabbit.stop());
  const users = [...adminAuth.users, { username: 'prometheus', permissions: 'headroom-metrics.read' }];
  const tokens = [{ token: TOKEN, user: 'prometheus', scope: ['headroom-metrics.read'] }];
  const red = await startNodeRed({ settings: { adminAuth: { ...adminAuth, users, tokens } } });
  t.after(() => red.stop());
  const headers = await headersOf(red, 'admin');
  const asPrometheus = { headers: { authorization: `Bearer ${TOKEN}` } };
  const statusOf = async (path, options) => (await fetch(red.url + path, options)).status;

  const flow = [
    { id: 'fleet', type: 'headroom-fleet', provider: 'process', service: 'demo', demoBoot: 0 },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', interval: 1, wires: [['planner']] },
    { id: 'planner', type: 'headroom-planner', wires: [[]] },
    { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port: 0, wires: [[]] },
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: 'jobs', wires: [[]] },
    {
      id: 'consumer',
      type: 'headroom-consumer',
      name: 'The "jobs"',
      broker: 'broker',
      queue: 'jobs',
      wires: [['park'], []],
    },
    { id: 'park', type: 'headroom-ack', action: 'park', wires: [] },
    { id: 'pid', type: 'headroom-pid', setpoint: 50, wires: [[]] },
  ];
  await rabbit.fill('jobs', 0);
  await red.deploy(flow, { headers });
  assert.equal(await statusOf('/headroom/metrics', asPrometheus), 404, 'off until the node is added');
  await red.deploy([...flow, { id: 'metrics', type: 'headroom-metrics', wires: [] }], { headers });
  assert.equal(await statusOf('/headroom/metrics'), 401);
  assert.equal(await statusOf('/flows', asPrometheus), 401, 'the token reads nothing else');

  await red.send('publisher', { payload: 1 }, { payload: 2 });
  await red.send('pid', { payload: 20 });
  const api = await startPrometheus(t, new URL(red.url).host);
  const expected = {
    up: 1,
    'headroom_fleet_instances{state="ready"}': 1,
    headroom_proxy_listening: 1,
    headroom_publisher_confirmed_total: 2,
    'headroom_consumer_parked{name="The \\"jobs\\""}': 2,
    headroom_controller_setpoint: 50,
    headroom_policy_wanted_instances: 1,
  };
  for (const [query, value] of Object.entries(expected)) {
    const found = async () => (await api(`query?${new URLSearchParams({ query })}`)).result[0]?.value[1];
    await until(async () => (await found()) === String(value), `${query} to be ${value}`, 90);
  }
  assert.equal((await red.status('metrics', /^scraped/)).fill, 'green');

  const firing = async () => (await api('alerts')).alerts.find(({ state }) => state === 'firing');
  assert.match((await until(firing)).annotations.summary, /^Consumer The "jobs" has 2 parked/);
  const [{ rules }] = (await api('rules')).groups;
  assert.deepEqual([...new Set(rules.map(({ health }) => health))], ['ok']);

  const scraped = await api('label/__name__/values');
  const manual = readFileSync(join(root, 'docs/operating.md'), 'utf8');
  const inRules = readFileSync(RULES, 'utf8').match(/headroom_\w+/g);
  assert.deepEqual(
    inRules.filter((name) => !scraped.includes(name)),
    [],
    'the rules name real metrics',
  );
  const undocumented = scraped.filter(
    (name) => name.startsWith('headroom_') && !manual.includes(name.replace(/^headroom_[a-z]+_/, '')),
  );
  assert.deepEqual(undocumented, []);
});
