// npm run suite -- kubernetes. The fleets that must be left alone have short timeouts, so that minutes pass in seconds.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { listed, providerContract, signal } from '#support/contract';
import { scenariosIn } from '#support/fleet-scenarios';
import { scratchFolder } from '#support/install';
import { isReady, startKubernetes } from '#support/kubernetes';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { freePort, sleep, until } from '#support/wait';

const installed = process.env.KUBERNETES_FOLDER;
const IMPATIENT = { bootTimeout: 2, healthTimeout: 2 };
/** Long enough for those timeouts, and for three listings. */
const WATCH_MS = 16_000;

let cluster, kubeconfig, port, red, deployFleet;
before(async () => {
  assert.ok(installed, 'Run this with: npm run suite -- kubernetes');
  [cluster, red, port] = [await startKubernetes(installed), await startNodeRed(), await freePort()];
  kubeconfig = cluster.kubeconfig('headroom.json', 'headroom');
  deployFleet = scenariosIn(red);
  await (await cluster.deploy(1)).settled(1);
});
after(() => Promise.all([red?.stop(), cluster?.stop()]));

/** Nothing listens on the pods' port. */
const settingsFor = ({ name }, more) => ({ provider: 'kubernetes', deployment: name, kubeconfig, port, ...more });

/** A call that a busy server is late for is a failure too, but not one of a pod. */
const failedPods = (fleet) => fleet.events('failed').filter(({ id }) => id);

function open(t, deployment, options) {
  const provider = new ThreadedProvider({
    kind: 'kubernetes',
    options: { kubeconfig, deployment, context: '', namespace: '', http: true, port, ...options },
  });
  t.after(() => provider.close());
  return provider;
}

async function running(t, replicas, settings, parts, podSpec) {
  const deployment = await cluster.deploy(replicas, podSpec);
  const pods = await deployment.settled(replicas);
  const fleet = await deployFleet(t, settingsFor(deployment, settings), { monitor: { interval: 3 }, ...parts });
  return { deployment, pods, fleet };
}

test('what is missing or refused is named, and a rotated token is picked up', async (t) => {
  const deployment = await cluster.deploy(0);
  const provider = open(t, deployment.name);
  await listed(provider);
  await assert.rejects(provider.measure([], signal()), /^Error: Install metrics-server/);
  await assert.rejects(listed(open(t, 'unknown')), /^Error: Check Deployment, .*403: .*"unknown" is forbidden/);
  const elsewhere = { kubeconfig: cluster.kubeconfig('administrator.json', 'admin'), namespace: 'elsewhere' };
  await assert.rejects(listed(open(t, deployment.name, elsewhere)), /^Error: Check Deployment and Namespace: .*404/);
  const fromHome = `~/${relative(homedir(), kubeconfig)}`;
  assert.deepEqual(await listed(open(t, deployment.name, { kubeconfig: fromHome })), []);

  const file = cluster.kubeconfig('rotating.json', 'expired');
  const rotating = open(t, deployment.name, { kubeconfig: file });
  await assert.rejects(listed(rotating), /Kubernetes answered 401/);
  cluster.kubeconfig('rotating.json', 'headroom');
  assert.deepEqual(await listed(rotating), []);

  writeFileSync(file, 'users:\n  - token: swordfish\n bad: [');
  const isDiscreet = ({ message }) => /cannot read the kubeconfig/.test(message) && !/swordfish/.test(message);
  await assert.rejects(listed(open(t, deployment.name, { kubeconfig: file })), isDiscreet);
});

describe('with metrics', { concurrency: 5 }, () => {
  before(() => cluster.installMetrics());

  test('10 pods that fail readiness are left alone, by the fleet and by its planner', async (t) => {
    const { deployment, pods, fleet } = await running(t, 10, IMPATIENT, { policy: { type: 'headroom-planner' } });
    await fleet.status(/^10 ready$/);
    deployment.failReadiness(true);
    assert.equal((await fleet.status(/^Check what the instances share.*0 ready/)).fill, 'yellow');
    await fleet.send(1, { decision: { action: 'deallocate', reason: 'no load' } });
    await sleep(WATCH_MS);
    deployment.failReadiness(false);
    await fleet.status(/^10 ready$/);
    assert.deepEqual([await deployment.settled(10), failedPods(fleet)], [pods, []]);
  });

  test('healthy pods whose port Node-RED cannot reach stay, also behind a proxy', async (t) => {
    const { deployment, pods, fleet } = await running(t, 2, IMPATIENT, { proxy: true });
    await fleet.status(/^Check .* still not ready.*nothing listens/);
    await sleep(WATCH_MS);
    assert.deepEqual(await deployment.settled(2), pods);
  });

  test('a rollout that stalls on a bad image costs no ready pod, and one that goes through is no failure', async (t) => {
    const { deployment, fleet } = await running(t, 6, IMPATIENT);
    await fleet.status(/^6 ready$/);
    await deployment.rollOut('bad');
    await fleet.status(/^Check .* still not ready.* 5 ready/, 180);
    await sleep(WATCH_MS);
    assert.deepEqual([await deployment.replicas(), (await deployment.pods()).filter(isReady).length], [6, 5]);
    await deployment.rollOut('better');
    await deployment.settled(6);
    await fleet.status(/^6 ready$/);
    assert.deepEqual(failedPods(fleet), []);
  });

  test('14 pods under a Max of 10 are held, until a count brings them down', async (t) => {
    const { deployment, fleet } = await running(t, 14);
    await fleet.status(/^Raise Max.* 14 ready$/);
    await fleet.send(10, { decision: { action: 'deallocate', reason: 'the maximum is 10' } });
    await sleep(WATCH_MS);
    assert.equal(await deployment.replicas(), 14);
    await fleet.send(9);
    await deployment.settled(9);
    await fleet.status(/^9 ready$/);
  });

  test('a Deployment that someone scales to 0 is left there, over a redeploy, until a start', async (t) => {
    const { deployment, fleet } = await running(t, 2);
    await fleet.status(/^2 ready$/);
    await deployment.scale(0);
    await fleet.status(/^Send start to resume/);
    await fleet.edit({ name: 'redeployed' });
    await sleep(WATCH_MS);
    assert.equal(await deployment.replicas(), 0);
    await fleet.send('start');
    await deployment.settled(1);
  });

  test('beside an HPA a dry run watches and changes nothing, and a real one refuses to fight', async (t) => {
    const { deployment, fleet } = await running(t, 3, { min: 5 }, { allocator: { dryRun: true } });
    const { name } = deployment;
    const spec = { maxReplicas: 5, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name } };
    await cluster.call('POST', '/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers', {
      metadata: { name },
      spec,
    });
    await deployment.scale(2);
    await fleet.send(7);
    await fleet.status(/^dry run: would resize to 7 · 2 ready$/);
    const sampled = fleet.sample();
    await cluster.setUsage((await deployment.settled(2))[0], '250m');
    const { payload, fleet: state } = await sampled;
    assert.deepEqual([payload, state.wanted, state.ready, state.shadow], [50, 7, 2, true]);

    await fleet.edit({ dryRun: false }, 'allocator');
    await fleet.status(/^Turn on Dry run, or delete the HorizontalPodAutoscaler/);
    assert.equal(await deployment.replicas(), 2);
  });

  test('the pod that was drained is the one that goes, and replace brings its successor first', async (t) => {
    const { deployment, pods, fleet } = await running(t, 3, { max: 3, trialSeconds: 1 });
    await fleet.status(/^3 ready$/);
    await fleet.send(`replace ${pods[1]}`);
    assert.equal((await fleet.event('removed')).id, pods[1]);
    assert.equal(fleet.events('ready').length, 4);
    assert.deepEqual(
      (await deployment.settled(3)).filter((pod) => pods.includes(pod)),
      [pods[0], pods[2]],
    );
  });

  test('a started fleet is not resumed in another namespace', async (t) => {
    const { fleet } = await running(t, 1, { autoStart: false });
    await fleet.send('start');
    await fleet.status(/^1 ready$/);
    await fleet.edit({ namespace: 'production' });
    await fleet.status(/^stopped: send start$/);
  });

  test("CPU is measured against a pod's own request, and not over a window that reaches into its start-up", async (t) => {
    const podSpec = { resources: { requests: { cpu: '2' } }, containers: [{ name: 'main', image: 'good' }] };
    const [deployment, unmeasurable] = [
      await cluster.deploy(1, podSpec),
      await cluster.deploy(1, { containers: podSpec.containers }),
    ];
    const [[pod], [other]] = [await deployment.settled(1), await unmeasurable.settled(1)];
    const [provider, second] = [open(t, deployment.name), open(t, unmeasurable.name)];
    await Promise.all([listed(provider), listed(second)]);
    await cluster.setUsage(pod, '1', '59m30.5s');
    assert.deepEqual(await provider.measure([pod], signal()), []);
    await sleep(500);
    await cluster.setUsage(pod, '500000000n', '500ms');
    assert.equal((await provider.measure([pod], signal()))[0].cpu, 25);
    await cluster.setUsage(other, '1');
    await assert.rejects(second.measure([other], signal()), /a CPU request/);
  });

  test('the newest client scales, measures and explains, on a Node that runs it', async (t) => {
    const userDir = packWithNewestClient();
    const own = await startNodeRed({
      userDir,
      link: false,
      execPath: join(installed, 'newest/node_modules/node/bin/node'),
    });
    const deployment = await cluster.deploy(1);
    await deployment.settled(1);
    const fleet = await scenariosIn(own)(t, settingsFor(deployment, { warmupSeconds: 0 }));
    t.after(() => own.stop());
    await fleet.send(3);
    await fleet.status(/^3 ready$/);
    await fleet.send(1);
    const [pod] = await deployment.settled(1);
    const sampled = fleet.sample();
    await cluster.setUsage(pod, '100m');
    assert.equal((await sampled).payload, 20);
    await fleet.edit({ deployment: 'unknown' });
    await until(() => own.errors().some((text) => /403: .*"unknown" is forbidden/.test(text)), 'the refusal', 90);
  });

  test('of two Node-REDs with a lock only one scales the Deployment, and the other takes over after kill -9', async (t) => {
    const [rabbit, first, second, deployment] = await Promise.all([
      startRabbit(),
      startNodeRed(),
      startNodeRed(),
      cluster.deploy(2),
    ]);
    t.after(() => Promise.all([first.stop(), second.stop(), rabbit.stop()]));
    const flow = [
      { id: 'broker', type: 'headroom-broker', url: rabbit.url },
      { id: 'fleet', type: 'headroom-fleet', ...settingsFor(deployment, { lock: 'broker' }) },
      { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
    ];
    await first.deploy(flow);
    await first.status('allocator', /^2 ready$/, 300);
    await second.deploy(flow);
    await second.status('allocator', /holds the lock · 2 ready$/, 300);
    await second.send('allocator', { payload: 6 });
    await first.send('allocator', { payload: 3 });
    await second.status('allocator', /holds the lock · 3 ready$/, 300);

    await first.stop('SIGKILL');
    await second.status('allocator', /^3 ready$/, 300);
    assert.equal(await deployment.replicas(), 3);
    await second.send('allocator', { payload: 1 });
    await deployment.settled(1);
  });

  providerContract(
    'kubernetes',
    async (t) => {
      const deployments = { ours: await cluster.deploy(0), theirs: await cluster.deploy(0) };
      return {
        open: (fleet) => open(t, deployments[fleet].name),
        busy: ([id]) => cluster.setUsage(id, '300000000n'),
        crash: ({ id }) => cluster.failPod(id),
      };
    },
    { cpu: [59.9, 60.1] },
  );
});

/** A user folder with a copy of the pack, which finds the newest client in place of the one that the tests use. */
function packWithNewestClient() {
  const userDir = scratchFolder();
  const pack = join(userDir, 'node_modules/@headroom-loops/node-red');
  for (const part of ['dist', 'package.json']) cpSync(join(root, part), join(pack, part), { recursive: true });
  const link = (from, name) => {
    mkdirSync(dirname(join(pack, 'node_modules', name)), { recursive: true });
    symlinkSync(join(from, 'node_modules', name), join(pack, 'node_modules', name));
  };
  const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies)) link(root, name);
  link(join(installed, 'newest'), '@kubernetes/client-node');
  return userDir;
}
