import { homedir } from 'node:os';
import type * as Client from '@kubernetes/client-node' with { 'resolution-mode': 'import' };
import { isRecord, reasonOf } from '../../values';
import { fillTo, isProvisional } from './common';
import {
  DELETION_COST,
  instanceOf,
  isLivePodOf,
  LOWEST_COST,
  readingOf,
  requestedCores,
  retention,
} from './kubernetes-pod';
import type { CpuReading, Listing, ProviderService } from './types';

export interface KubernetesOptions {
  /** Empty: $KUBECONFIG, ~/.kube/config, or the pod's own service account. */
  kubeconfig: string;
  context: string;
  namespace: string;
  deployment: string;
  http: boolean;
  port: number;
}

interface Connection {
  apps: Client.AppsV1Api;
  core: Client.CoreV1Api;
  autoscaling: Client.AutoscalingV2Api;
  custom: Client.CustomObjectsApi;
  context: string;
  namespace: string;
}

/** By HTTP status. Under the documented role, a wrong name is forbidden before it can be reported as missing. */
const ADVICE: Record<number, string> = {
  403: 'Check Deployment, Namespace and the permissions: ',
  404: 'Check Deployment and Namespace: ',
};

/** Scales one Deployment. Kubernetes replaces its pods and rolls out its changes; the fleet only sets their number. */
export class KubernetesProvider implements ProviderService {
  private readonly merge: ReturnType<typeof Client.setHeaderOptions>;
  private connection: Connection;
  private tokenRefused = false;
  /** From the last listing, with the fleet's own changes since. */
  private replicas: number | undefined;
  private pods = new Map<string, Client.V1Pod>();
  private labelSelector = '';

  constructor(
    private readonly client: typeof Client,
    private readonly options: KubernetesOptions,
  ) {
    this.connection = connect(client, options);
    this.merge = client.setHeaderOptions('Content-Type', client.PatchStrategy.MergePatch);
  }

  /** A rollout runs more pods than the Deployment asks for. They are left out, or the fleet would scale it down. */
  async list(): Promise<Listing> {
    // Whoever rotates a token writes the new one to the kubeconfig.
    if (this.tokenRefused) this.connection = connect(this.client, this.options);
    this.tokenRefused = false;

    const { core, context, namespace } = this.connection;
    const { deployment, http, port } = this.options;
    const [scale, conflict] = await Promise.all([this.readScale(), this.findRival()]);
    const labelSelector = scale.status?.selector ?? '';
    const { items } = await this.explained(core.listNamespacedPod({ namespace, labelSelector }));
    const pods = items.filter((pod) => isLivePodOf(deployment, pod)).sort((a, b) => retention(b) - retention(a));

    this.replicas = scale.spec?.replicas ?? 0;
    this.pods = new Map(pods.map((pod) => [pod.metadata!.name!, pod]));
    this.labelSelector = labelSelector;
    const instances = pods.map((pod) => instanceOf(pod, http ? port : undefined));
    return { instances: fillTo(this.replicas, instances), location: `${context}/${namespace}`, conflict };
  }

  async create(count: number): Promise<void> {
    const replicas = await this.replicasIfUnchanged();
    if (replicas !== undefined) await this.scaleTo(replicas + count);
  }

  /** The pod's own `terminationGracePeriodSeconds` decides how long it may take to end. */
  async remove(id: string): Promise<void> {
    const replicas = await this.replicasIfUnchanged();
    if (!replicas || !(isProvisional(id) || this.pods.has(id))) return;
    if (this.pods.has(id)) {
      const { core, namespace } = this.connection;
      const body = { metadata: { annotations: { [DELETION_COST]: LOWEST_COST } } };
      const marking = core.patchNamespacedPod({ namespace, name: id, body }, this.merge);
      await this.explained(marking.catch(unlessGone));
    }
    await this.scaleTo(replicas - 1);
    this.pods.delete(id);
  }

  async measure(ids: string[]): Promise<CpuReading[]> {
    const { custom, namespace } = this.connection;
    const request = { group: 'metrics.k8s.io', version: 'v1beta1', plural: 'pods', namespace };
    const metrics = custom.listNamespacedCustomObject({ ...request, labelSelector: this.labelSelector });
    const advice = 'Install metrics-server, or let the fleet read it: ';
    const { items } = (await this.explained(metrics, advice)) as Client.PodMetricsList;
    return items.flatMap((metric) => {
      const pod = this.pods.get(metric.metadata.name);
      if (!pod || !ids.includes(metric.metadata.name)) return [];
      if (requestedCores(pod) > 0) return readingOf(pod, metric) ?? [];
      const { deployment } = this.options;
      throw new Error(`Give the pods of ${deployment}, or each container, a CPU request: CPU % is measured against it`);
    });
  }

  /** Returns the count, unless someone else has changed it since the last listing. In that case the fleet decides again. */
  private async replicasIfUnchanged(): Promise<number | undefined> {
    const replicas = (await this.readScale()).spec?.replicas ?? 0;
    return replicas === this.replicas ? replicas : undefined;
  }

  private readScale(): Promise<Client.V1Scale> {
    const { apps, namespace } = this.connection;
    return this.explained(apps.readNamespacedDeploymentScale({ namespace, name: this.options.deployment }));
  }

  private async scaleTo(replicas: number): Promise<void> {
    const { apps, namespace } = this.connection;
    const request = { namespace, name: this.options.deployment, body: { spec: { replicas } } };
    await this.explained(apps.patchNamespacedDeploymentScale(request, this.merge));
    this.replicas = replicas;
  }

  private async findRival(): Promise<string | undefined> {
    const { autoscaling, namespace } = this.connection;
    const { deployment } = this.options;
    const { items } = await this.explained(autoscaling.listNamespacedHorizontalPodAutoscaler({ namespace }));
    const autoscaler = items.find(
      ({ spec }) => spec?.scaleTargetRef.kind === 'Deployment' && spec.scaleTargetRef.name === deployment,
    );
    return (
      autoscaler &&
      `Turn on Dry run, or delete the HorizontalPodAutoscaler ${autoscaler.metadata?.name}: it also scales ${deployment}`
    );
  }

  /** The client's own message holds the response's headers. */
  private async explained<Result>(call: Promise<Result>, advice?: string): Promise<Result> {
    try {
      return await call;
    } catch (error) {
      if (!isRecord(error) || typeof error.code !== 'number') {
        throw new Error(`cannot reach Kubernetes: ${reasonOf(isRecord(error) ? (error.cause ?? error) : error)}`);
      }
      this.tokenRefused ||= error.code === 401;
      const said = /"message":\s*"((?:[^"\\]|\\.)*)"/.exec(String(error.body))?.[1].replaceAll('\\"', '"');
      throw new Error(
        `${advice ?? ADVICE[error.code] ?? ''}Kubernetes answered ${error.code}${said ? `: ${said}` : ''}`,
      );
    }
  }
}

/** Kubernetes may replace a pod at any moment, and the count is to fall all the same. */
function unlessGone(error: unknown): void {
  if (!isRecord(error) || error.code !== 404) throw error;
}

function connect(client: typeof Client, { kubeconfig, context, namespace }: KubernetesOptions): Connection {
  const config = new client.KubeConfig();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig.replace(/^~(?=[/\\])/, homedir));
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, tokens and all.
    throw new Error(`cannot read the kubeconfig: ${reasonOf(error).split('\n')[0]}`);
  }
  if (context) config.setCurrentContext(context);
  const chosen = config.getContextObject(config.getCurrentContext());
  if (!chosen) throw new Error(`Check Context: the kubeconfig has no context "${config.getCurrentContext() ?? ''}"`);
  return {
    apps: config.makeApiClient(client.AppsV1Api),
    core: config.makeApiClient(client.CoreV1Api),
    autoscaling: config.makeApiClient(client.AutoscalingV2Api),
    custom: config.makeApiClient(client.CustomObjectsApi),
    context: chosen.name,
    namespace: namespace || chosen.namespace || 'default',
  };
}
