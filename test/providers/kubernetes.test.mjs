import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { providerContract, signal } from '#support/contract';
import { startKubernetes } from '#support/kubernetes';
import { until } from '#support/wait';

const open = ({ kubeconfig }, deployment) =>
  new ThreadedProvider({
    kind: 'kubernetes',
    options: { kubeconfig, deployment, context: '', namespace: '', http: true, port: 8080 },
  });

providerContract(
  'kubernetes',
  async (t) => {
    const cluster = await startKubernetes(t);
    return {
      open: (name) => open(cluster, name),
      busy: (ids) => ids.forEach((id) => cluster.usage.set(id, '300000000n')),
      crash: ({ id }) => (cluster.pods.find(({ metadata }) => metadata.name === id).status.phase = 'Failed'),
    };
  },
  { cpu: [59.9, 60.1] },
);

async function withPods(t, count) {
  const cluster = await startKubernetes(t);
  const provider = open(cluster, 'ours');
  t.after(() => provider.close(false));
  await provider.create(count, signal());
  const pods = await until(async () => {
    const listed = await provider.list(signal());
    return listed.every(({ running }) => running) && listed;
  });
  return { cluster, provider, pods };
}

test('the pod that was chosen is the one that goes, and the extra pods of a rollout are not counted', async (t) => {
  const { cluster, provider, pods } = await withPods(t, 3);
  assert.equal(pods[0].url, 'http://127.0.0.1:8080');
  await provider.remove(pods[0].id, 1, signal());
  const deleted = await until(() => cluster.pods.find(({ metadata }) => metadata.deletionTimestamp));
  assert.equal(deleted.metadata.name, pods[0].id);

  cluster.paused = true;
  cluster.addPod('ours');
  assert.deepEqual(await provider.list(signal()), pods.slice(1));
});

test('it refuses to fight an HPA, and names what is missing or refused', async (t) => {
  const { cluster, provider, pods } = await withPods(t, 1);
  const ids = [pods[0].id];
  const spec = { maxReplicas: 5, scaleTargetRef: { kind: 'Deployment', name: 'ours' } };
  cluster.autoscalers.push({ metadata: { name: 'rival' }, spec });
  await assert.rejects(provider.create(1, signal()), /HorizontalPodAutoscaler rival also scales ours/);
  assert.equal(cluster.replicas.ours, 1);
  cluster.autoscalers.pop();

  cluster.usage.set(ids[0], '1m');
  delete cluster.pods[0].spec.containers[0].resources;
  await provider.list(signal());
  await assert.rejects(provider.measure(ids, signal()), /a CPU request/);
  cluster.usage = undefined;
  await assert.rejects(provider.measure(ids, signal()), /metrics-server/);
  delete cluster.replicas.ours;
  await assert.rejects(provider.list(signal()), /404: deployments.apps "ours" not found/);
  cluster.token = 'second';
  await assert.rejects(provider.list(signal()), /Kubernetes answered 401/);
});

test('a broken kubeconfig is reported without its contents', async (t) => {
  const cluster = await startKubernetes(t);
  writeFileSync(cluster.kubeconfig, 'users:\n  - token: swordfish\n bad: [');
  const provider = open(cluster, 'ours');
  t.after(() => provider.close(false));
  await assert.rejects(
    provider.list(signal()),
    ({ message }) => /cannot read the kubeconfig/.test(message) && !/swordfish/.test(message),
  );
});
