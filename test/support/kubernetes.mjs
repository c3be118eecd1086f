// A fake Kubernetes API server, after the documented API. It allows only what docs/kubernetes-rbac.yaml grants.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { loadAllYaml } from '@kubernetes/client-node';
import { scratchFolder } from './install.mjs';
import { root } from './node-red.mjs';
import { backend, certificate } from './proxy.mjs';

const { rules } = loadAllYaml(readFileSync(join(root, 'docs/kubernetes-rbac.yaml'), 'utf8')).find(
  ({ kind }) => kind === 'Role',
);
const tls = certificate('IP:127.0.0.1');
const PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+\/namespaces\/shop\/([^/]+)(?:\/([^/]+))?(\/scale)?$/;
const COST = 'controller.kubernetes.io/pod-deletion-cost';

/** Two Deployments, `ours` and `theirs`, whose selectors overlap. */
export async function startKubernetes(t) {
  const cluster = {
    replicas: { ours: 0, theirs: 0 },
    pods: [],
    autoscalers: [],
    usage: new Map(),
    token: 'first',
    born: 0,
  };
  const ownedBy = (name) =>
    cluster.pods.filter(({ metadata }) => metadata.name.startsWith(name) && !metadata.deletionTimestamp);
  cluster.addPod = (name) => {
    const metadata = {
      name: `${name}-5d4f-${++cluster.born}`,
      labels: { app: 'shop', 'pod-template-hash': '5d4f' },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-5d4f`, uid: name }],
    };
    const containers = [
      { name: 'app', readinessProbe: { tcpSocket: { port: 80 } }, resources: { requests: { cpu: '500m' } } },
    ];
    const status = { phase: 'Running', podIP: '127.0.0.1', conditions: [{ type: 'Ready', status: 'False' }] };
    cluster.pods.push({ metadata, spec: { containers }, status });
    setTimeout(() => (status.conditions[0].status = 'True'), 100);
  };
  // The ReplicaSet controller acts a little later, and removes pods that are not ready before the cheapest.
  const rank = ({ metadata, status }) =>
    status.conditions[0].status === 'True' ? Number(metadata.annotations?.[COST] ?? 0) : -1e10;
  const controller = setInterval(() => {
    for (const [name, replicas] of Object.entries(cluster.paused ? {} : cluster.replicas)) {
      while (ownedBy(name).length < replicas) cluster.addPod(name);
      const pods = ownedBy(name)
        .reverse()
        .sort((a, b) => rank(a) - rank(b));
      for (const pod of pods.slice(0, pods.length - replicas))
        pod.metadata.deletionTimestamp = new Date().toISOString();
    }
  }, 150);
  t.after(() => clearInterval(controller));

  const refusal = (code, message) => [code, { kind: 'Status', status: 'Failure', message, code }];
  async function answer(request) {
    if (request.headers.authorization !== `Bearer ${cluster.token}`) return refusal(401, 'Unauthorized');
    const [, group = '', plural, name, scale = ''] = PATH.exec(new URL(request.url, 'https://api').pathname) ?? [];
    const verb = request.method === 'GET' ? (name ? 'get' : 'list') : request.method.toLowerCase();
    const grants = ({ apiGroups, resources, verbs }) =>
      apiGroups.includes(group) && resources.includes(plural + scale) && verbs.includes(verb);
    if (!rules.some(grants)) return refusal(403, `cannot ${verb} ${plural}`);
    if (verb === 'patch' && request.headers['content-type'] !== 'application/merge-patch+json')
      return refusal(415, 'unsupported');
    const patch = verb === 'patch' && (await json(request));
    if (group === 'autoscaling') return [200, { items: cluster.autoscalers }];
    if (group === 'metrics.k8s.io') {
      if (!cluster.usage) return refusal(404, 'the server could not find the requested resource');
      const timestamp = new Date().toISOString();
      return [
        200,
        {
          items: [...cluster.usage].map(([name, cpu]) => ({
            metadata: { name },
            timestamp,
            containers: [{ name: 'app', usage: { cpu } }],
          })),
        },
      ];
    }
    if (scale) {
      if (!(name in cluster.replicas)) return refusal(404, `deployments.apps "${name}" not found`);
      if (patch) cluster.replicas[name] = patch.spec.replicas;
      // A count of 0 is left out of the reply.
      return [
        200,
        { spec: { replicas: cluster.replicas[name] || undefined }, status: { replicas: 0, selector: 'app=shop' } },
      ];
    }
    if (!patch) return [200, { items: cluster.pods }];
    const pod = cluster.pods.find(({ metadata }) => metadata.name === name);
    Object.assign(pod.metadata, patch.metadata);
    return [200, pod];
  }
  const serve = async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  };
  const { url } = await backend(t, serve, { tls });

  const folder = scratchFolder();
  cluster.kubeconfig = join(folder, 'config');
  const config = {
    clusters: [{ name: 'fake', cluster: { server: url, 'certificate-authority-data': btoa(tls.cert) } }],
    users: [{ name: 'headroom', user: { token: cluster.token } }],
    contexts: [{ name: 'fake', context: { cluster: 'fake', user: 'headroom', namespace: 'shop' } }],
    'current-context': 'fake',
  };
  writeFileSync(cluster.kubeconfig, JSON.stringify(config));
  return cluster;
}
