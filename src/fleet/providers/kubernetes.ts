import type * as Client from '@kubernetes/client-node' with { 'resolution-mode': 'import' };
import { isRecord, reasonOf } from '../../values';
import type { Instance, Reading } from '../types';
import { fillTo, inTurn, isProvisional, urlOf } from './common';
import type { Service } from './threaded';

export interface KubernetesOptions {
  /** Empty: $KUBECONFIG, ~/.kube/config, or the pod's own service account. */
  kubeconfig: string;
  context: string;
  namespace: string;
  deployment: string;
  http: boolean;
  port: number;
}

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';
const FIRST_TO_GO = '-2147483647';
const CORES: Record<string, number> = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3 };

/** Scales one Deployment. Kubernetes replaces its pods and rolls out its changes; the fleet only sets their number. */
export class KubernetesProvider implements Service {
  private readonly apps: Client.AppsV1Api;
  private readonly core: Client.CoreV1Api;
  private readonly autoscaling: Client.AutoscalingV2Api;
  private readonly custom: Client.CustomObjectsApi;
  private readonly merge: ReturnType<typeof Client.setHeaderOptions>;
  private readonly target: { namespace: string; name: string };
  private readonly inTurn = inTurn();
  /** From the last listing. */
  private pods = new Map<string, Client.V1Pod>();
  private labelSelector = '';

  constructor(
    client: typeof Client,
    private readonly options: KubernetesOptions,
  ) {
    const config = readConfig(client, options);
    this.apps = config.makeApiClient(client.AppsV1Api);
    this.core = config.makeApiClient(client.CoreV1Api);
    this.autoscaling = config.makeApiClient(client.AutoscalingV2Api);
    this.custom = config.makeApiClient(client.CustomObjectsApi);
    this.merge = client.setHeaderOptions('Content-Type', client.PatchStrategy.MergePatch);
    const namespace = options.namespace || config.getContextObject(config.getCurrentContext())?.namespace || 'default';
    this.target = { namespace, name: options.deployment };
  }

  /** A rollout runs more pods than the Deployment asks for. They are left out, or the fleet would scale it down. */
  async list(): Promise<Instance[]> {
    const { namespace, name } = this.target;
    const [scale, autoscalers] = await Promise.all([
      explained(this.apps.readNamespacedDeploymentScale(this.target)),
      explained(this.autoscaling.listNamespacedHorizontalPodAutoscaler({ namespace })),
    ]);
    const rival = autoscalers.items.find(
      ({ spec }) => spec?.scaleTargetRef.kind === 'Deployment' && spec.scaleTargetRef.name === name,
    );
    if (rival)
      throw new Error(`the HorizontalPodAutoscaler ${rival.metadata?.name} also scales ${name}: delete one of the two`);

    const labelSelector = (this.labelSelector = scale.status?.selector ?? '');
    const { items } = await explained(this.core.listNamespacedPod({ namespace, labelSelector }));
    const pods = items.filter((pod) => isLivePodOf(name, pod)).sort((a, b) => standing(b) - standing(a));
    this.pods = new Map(pods.map((pod) => [pod.metadata!.name!, pod]));
    const { http, port } = this.options;
    const instances = [...this.pods].map(([id, pod]) => {
      const address = pod.status?.podIP;
      return {
        id,
        running: isReady(pod),
        checked: hasProbe(pod),
        url: http && address ? urlOf(address, port) : undefined,
      };
    });
    return fillTo(scale.spec?.replicas ?? 0, instances);
  }

  create(count: number): Promise<void> {
    return this.inTurn(async () => this.scaleTo((await this.list()).length + count));
  }

  /** The pod's own `terminationGracePeriodSeconds` is its grace. */
  remove(id: string): Promise<void> {
    return this.inTurn(async () => {
      const instances = await this.list();
      if (!instances.some((instance) => (isProvisional(id) ? !instance.running : instance.id === id))) return;
      if (!isProvisional(id)) {
        const body = { metadata: { annotations: { [DELETION_COST]: FIRST_TO_GO } } };
        await explained(this.core.patchNamespacedPod({ ...this.target, name: id, body }, this.merge));
      }
      await this.scaleTo(instances.length - 1);
    });
  }

  async measure(ids: string[]): Promise<Reading[]> {
    const { target, labelSelector } = this;
    const request = {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      plural: 'pods',
      namespace: target.namespace,
      labelSelector,
    };
    const hint = 'cannot read the metrics API. Is metrics-server installed? ';
    const { items } = (await explained(this.custom.listNamespacedCustomObject(request), hint)) as Client.PodMetricsList;
    return items.flatMap(({ metadata: { name: id }, containers, timestamp }) => {
      const spec = this.pods.get(id)?.spec;
      if (!spec || !ids.includes(id) || !containers.length) return [];
      const sidecars = spec.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
      const allowed = totalCores([...spec.containers, ...sidecars].map(({ resources }) => resources?.requests?.cpu));
      if (!(allowed > 0))
        throw new Error(`give every container of ${target.name} a CPU request: CPU % is measured against it`);
      const cpu = (100 * totalCores(containers.map(({ usage }) => usage.cpu))) / allowed;
      return cpu >= 0 ? [{ id, cpu, timestamp: new Date(timestamp).getTime() }] : [];
    });
  }

  private async scaleTo(replicas: number): Promise<void> {
    await explained(
      this.apps.patchNamespacedDeploymentScale({ ...this.target, body: { spec: { replicas } } }, this.merge),
    );
  }
}

function readConfig(client: typeof Client, { kubeconfig, context }: KubernetesOptions): Client.KubeConfig {
  const config = new client.KubeConfig();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, tokens and all.
    throw new Error(`cannot read the kubeconfig: ${reasonOf(error).split('\n')[0]}`);
  }
  if (context) config.setCurrentContext(context);
  return config;
}

/** A selector can also match the pods of another Deployment, so the owner decides. */
function isLivePodOf(deployment: string, { metadata = {}, status }: Client.V1Pod): boolean {
  const replicaSet = `${deployment}-${metadata.labels?.['pod-template-hash']}`;
  const owned = metadata.ownerReferences?.some(({ kind, name }) => kind === 'ReplicaSet' && name === replicaSet);
  return !!owned && !metadata.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded';
}

function isReady(pod: Client.V1Pod): boolean {
  return !!pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
}

function hasProbe(pod: Client.V1Pod): boolean {
  return !!pod.spec?.containers.some((container) => container.readinessProbe);
}

/** Kubernetes removes pods that are not ready first, and only then looks at the deletion cost. */
function standing(pod: Client.V1Pod): number {
  return 2 * Number(isReady(pod)) + Number(pod.metadata?.annotations?.[DELETION_COST] !== FIRST_TO_GO);
}

/** The sum of quantities such as 250m and 1200000n; NaN if one is missing. */
function totalCores(quantities: (string | undefined)[]): number {
  return quantities.reduce((sum, text = '') => sum + parseFloat(text) * (CORES[text.slice(-1)] ?? 1), 0);
}

/** The client's own message holds the response's headers. */
async function explained<Result>(call: Promise<Result>, hint = ''): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    if (!isRecord(error) || typeof error.code !== 'number')
      throw new Error(`cannot reach Kubernetes: ${reasonOf(error)}`);
    const said = /"message":\s*"((?:[^"\\]|\\.)*)"/.exec(String(error.body))?.[1].replaceAll('\\"', '"');
    throw new Error(`${hint}Kubernetes answered ${error.code}${said ? `: ${said}` : ''}`);
  }
}
