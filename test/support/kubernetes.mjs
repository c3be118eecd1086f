// Deployments on a real API server. This file plays the kubelet, and a custom resource stands in for metrics-server.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAllYaml } from '@kubernetes/client-node';
import { startApiServer } from './kubernetes-server.mjs';
import { root } from './node-red.mjs';
import { sleep, until } from './wait.mjs';

const PODS = '/api/v1/namespaces/default/pods';
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';
const RBAC = '/apis/rbac.authorization.k8s.io/v1/namespaces/default';
const METRICS = '/apis/metrics.k8s.io/v1beta1/namespaces/default/pods';

const [, role, binding] = loadAllYaml(readFileSync(join(root, 'docs/kubernetes-rbac.yaml'), 'utf8'));

export const isReady = (pod) =>
  pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;

export async function startKubernetes(installed) {
  const server = await startApiServer(installed);
  const { call } = server;
  /** Whether its pods fail their readiness probe, for each Deployment that a test has set. Any pod of the image `bad` does. */
  const failing = new Map();
  let stopped = false;
  let deployments = 0;

  /** Listing every pod would take much of an emulated server's time, so it asks only for those that may need a change. */
  async function updatePods() {
    const queries = [
      'fieldSelector=status.phase=Pending',
      ...[...failing.keys()].map((name) => `labelSelector=deployment=${name}`),
    ];
    for (const query of queries) {
      for (const pod of (await call('GET', `${PODS}?${query}`)).items) {
        const ready = pod.spec.containers[0].image !== 'bad' && !failing.get(pod.metadata.labels.deployment);
        if (pod.status.phase === 'Failed' || (pod.status.phase === 'Running' && isReady(pod) === ready)) continue;
        const condition = { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: new Date() };
        const status = { phase: 'Running', podIP: '127.0.0.1', conditions: [condition] };
        await call('PATCH', `${PODS}/${pod.metadata.name}/status`, { status }).catch(unlessGone);
      }
    }
  }

  /** Like a real one, it outlasts a call that the server is too busy for. */
  async function playKubelet() {
    while (!stopped) {
      await updatePods().catch(({ message }) => console.error(`kubelet: ${message}`));
      await sleep(1000);
    }
  }
  const kubelet = playKubelet();

  /** The user `headroom` may do to it what the documented role allows, and no more. Every selector matches every pod. */
  async function deploy(replicas, podSpec = {}) {
    const name = `service-${++deployments}`;
    const container = { name: 'main', image: 'good', resources: { requests: { cpu: '500m' } } };
    const template = {
      metadata: { labels: { app: 'shared', deployment: name } },
      spec: { containers: [container], ...podSpec },
    };
    const rules = role.rules.map((rule) => (rule.resourceNames ? { ...rule, resourceNames: [name] } : rule));
    await call('POST', `${RBAC}/roles`, { ...role, metadata: { name }, rules });
    await call('POST', `${RBAC}/rolebindings`, {
      ...binding,
      metadata: { name },
      roleRef: { ...binding.roleRef, name },
    });
    await call('POST', DEPLOYMENTS, {
      metadata: { name },
      spec: { replicas, selector: { matchLabels: { app: 'shared' } }, template },
    });

    const pods = async () => (await call('GET', `${PODS}?labelSelector=deployment=${name}`)).items;
    const deployment = {
      name,
      pods,
      replicas: async () => (await call('GET', `${DEPLOYMENTS}/${name}`)).spec.replicas,
      scale: (count) => call('PATCH', `${DEPLOYMENTS}/${name}`, { spec: { replicas: count } }),
      rollOut: (image) =>
        call('PATCH', `${DEPLOYMENTS}/${name}`, {
          spec: { template: { spec: { containers: [{ ...container, image }] } } },
        }),
      failReadiness: (fails) => failing.set(name, fails),
      /** Waits until it has this many pods, all ready, and gives their names. */
      settled: (count) =>
        until(
          async () => {
            await sleep(1000);
            const found = await pods();
            return found.length === count && found.every(isReady) && found.map(({ metadata }) => metadata.name);
          },
          `${count} pods of ${name}`,
          300,
        ),
    };
    return deployment;
  }

  async function installMetrics() {
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    await call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: 'pods.metrics.k8s.io', annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' } },
      spec: {
        group: 'metrics.k8s.io',
        scope: 'Namespaced',
        names: { plural: 'pods', kind: 'PodMetrics' },
        versions: [{ name: 'v1beta1', served: true, storage: true, schema }],
      },
    });
    await until(() => call('GET', METRICS).catch(() => sleep(500)), 'the metrics API', 120);
  }

  async function setUsage(pod, cpu, window = '0s') {
    await call('DELETE', `${METRICS}/${pod}`).catch(unlessGone);
    const metadata = { name: pod, labels: { app: 'shared' } };
    const reading = { timestamp: new Date(), window, containers: [{ name: 'main', usage: { cpu } }] };
    await call('POST', METRICS, { apiVersion: 'metrics.k8s.io/v1beta1', kind: 'PodMetrics', metadata, ...reading });
  }

  async function stop() {
    stopped = true;
    await kubelet.finally(server.stop);
  }

  const failPod = (name) => call('PATCH', `${PODS}/${name}/status`, { status: { phase: 'Failed' } });
  return { ...server, deploy, installMetrics, setUsage, failPod, stop };
}

function unlessGone(error) {
  if (error.code !== 404 && error.code !== 409) throw error;
}
