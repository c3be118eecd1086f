/** What a fleet reads from a pod and its metrics. */
import type { PodMetric, V1Pod, V1PodCondition } from '@kubernetes/client-node' with { 'resolution-mode': 'import' };
import { urlOf } from './common';
import type { CpuReading, Instance } from './types';

export const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';
export const LOWEST_COST = '-2147483647';

const CORES: Record<string, number> = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3 };
const MILLISECONDS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** A selector can also match the pods of another Deployment, so the owner decides. */
export function isLivePodOf(deployment: string, { metadata = {}, status }: V1Pod): boolean {
  const replicaSet = `${deployment}-${metadata.labels?.['pod-template-hash']}`;
  const owned = metadata.ownerReferences?.some(({ kind, name }) => kind === 'ReplicaSet' && name === replicaSet);
  return !!owned && !metadata.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded';
}

/** Higher for a pod that stays longer. Kubernetes removes pods that are not ready first, and then by deletion cost. */
export function retention(pod: V1Pod): number {
  return 2 * Number(!!readiness(pod)) + Number(pod.metadata?.annotations?.[DELETION_COST] !== LOWEST_COST);
}

/** `port` is absent for a worker. */
export function instanceOf(pod: V1Pod, port: number | undefined): Instance {
  const { name = '', creationTimestamp } = pod.metadata ?? {};
  const address = pod.status?.podIP;
  return {
    id: name,
    running: !!readiness(pod),
    selfChecked: pod.spec?.containers.some((container) => container.readinessProbe),
    host: address,
    url: port && address ? urlOf(address, port) : undefined,
    ageSeconds: creationTimestamp && Math.max(0, Date.now() - creationTimestamp.getTime()) / 1000,
  };
}

/** The pod's own request if it has one, else that of its containers and sidecars. NaN if one of those has none. */
export function requestedCores({ spec }: V1Pod): number {
  const ofPod = spec?.resources?.requests?.cpu;
  if (ofPod) return totalCores([ofPod]);
  const sidecars = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  return totalCores([...(spec?.containers ?? []), ...sidecars].map(({ resources }) => resources?.requests?.cpu));
}

/** None if the metric's window reaches back to before the pod was ready, as with Kubernetes' own autoscaler. */
export function readingOf(pod: V1Pod, { metadata, containers, timestamp, window }: PodMetric): CpuReading | undefined {
  const windowStart = new Date(timestamp).getTime() - millisecondsOf(window);
  const readySince = readiness(pod)?.lastTransitionTime?.getTime() ?? -Infinity;
  const cpu = (100 * totalCores(containers.map(({ usage }) => usage.cpu))) / requestedCores(pod);
  const isUsable = containers.length > 0 && cpu >= 0 && windowStart >= readySince;
  return isUsable ? { id: metadata.name, cpu, timestamp: windowStart } : undefined;
}

function readiness(pod: V1Pod): V1PodCondition | undefined {
  return pod.status?.conditions?.find(({ type, status }) => type === 'Ready' && status === 'True');
}

/** The sum of quantities such as 250m and 1200000n; NaN if one is missing. */
function totalCores(quantities: (string | undefined)[]): number {
  return quantities.reduce((sum, text = '') => sum + parseFloat(text) * (CORES[text.slice(-1)] ?? 1), 0);
}

/** A duration as Go writes it: 15.02s, 1m0s. */
function millisecondsOf(duration = ''): number {
  const parts = [...duration.matchAll(/([\d.]+)(ms|h|m|s)/g)];
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * MILLISECONDS[unit], 0);
}
