import {
  AutoScalingClient,
  DescribeAutoScalingGroupsCommand,
  SetDesiredCapacityCommand,
  TerminateInstanceInAutoScalingGroupCommand,
  type AutoScalingGroup,
} from '@aws-sdk/client-auto-scaling';
import { CloudWatchClient, paginateGetMetricData } from '@aws-sdk/client-cloudwatch';
import { EC2Client, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { monotonicSeconds } from '../clock';
import { fillTo, isProvisional, RemovedInstances, urlOf } from './common';
import type { CpuReading, Instance, Listing, ProviderService } from './types';

export interface AwsOptions {
  region: string;
  group: string;
  /** Empty: AWS itself. */
  endpoint: string;
  /** Empty: the SDK's usual sources, such as an instance role. */
  accessKeyId: string;
  secretAccessKey: string;
  http: boolean;
  port: number;
}

/** CloudWatch has a new value once a minute at best, and bills every read. */
const PERIOD_SECONDS = 60;
/** Basic monitoring reports every five minutes, and late. */
const LOOK_BACK_MS = 15 * 60_000;
const QUERIES_PER_CALL = 500;

/** Scales one EC2 Auto Scaling group, and reads its CPU from CloudWatch. The SDK retries calls that are throttled. */
export class AwsProvider implements ProviderService {
  private readonly scaling: AutoScalingClient;
  private readonly ec2: EC2Client;
  private readonly cloudWatch: CloudWatchClient;
  private readonly removed = new RemovedInstances();
  /** From the last listing, with the fleet's own changes since. */
  private capacity: number | undefined;
  private addresses = new Map<string, string | undefined>();
  private latest: { at: number; readings: CpuReading[] } | undefined;

  constructor(private readonly options: AwsOptions) {
    const { region, endpoint, accessKeyId, secretAccessKey } = options;
    const credentials = accessKeyId ? { accessKeyId, secretAccessKey } : undefined;
    const config = { region: region || undefined, endpoint: endpoint || undefined, credentials };
    this.scaling = new AutoScalingClient(config);
    this.ec2 = new EC2Client(config);
    this.cloudWatch = new CloudWatchClient(config);
  }

  async list(): Promise<Listing> {
    const group = await this.group();
    const instances = this.instancesOf(group);
    const location = await this.scaling.config.region();
    this.capacity = instances.length;
    if (!this.options.http) {
      // A worker's address only helps to tell which one is busy, so the fleet works without it.
      await this.findAddresses(instances).catch(() => {});
      return { instances: instances.map((worker) => ({ ...worker, host: this.addresses.get(worker.id) })), location };
    }

    await this.findAddresses(instances);
    const withUrl = (instance: Instance): Instance => {
      const address = this.addresses.get(instance.id);
      return address ? { ...instance, url: urlOf(address, this.options.port) } : { ...instance, running: false };
    };
    return { instances: instances.map(withUrl), location };
  }

  /** Here and in `remove`, a capacity that someone else has just changed is left alone. The fleet then decides anew. */
  async create(count: number): Promise<void> {
    const { DesiredCapacity = 0, MaxSize = 0 } = await this.group();
    if (DesiredCapacity !== this.capacity) return;
    const wanted = DesiredCapacity + count;
    if (DesiredCapacity < MaxSize) await this.setCapacity(Math.min(wanted, MaxSize));
    if (wanted > MaxSize) throw new Error(`Raise the group's own maximum size, or lower Max: it is ${MaxSize}`);
  }

  async remove(id: string, graceSeconds: number): Promise<void> {
    const group = await this.group();
    const instances = this.instancesOf(group);
    const instance = instances.find((other) => (isProvisional(id) ? other.provisional : other.id === id));
    if (!instance || instances.length !== this.capacity) return;
    // AWS itself terminates a protected instance when asked to.
    if (instance.protected) throw new Error(`Turn off the scale-in protection of ${id} to remove it`);
    if (instances.length <= (group.MinSize ?? 0)) {
      throw new Error(`Set the group's own minimum size to 0: it is ${group.MinSize}`);
    }
    if (instance.provisional) return this.setCapacity(instances.length - 1);

    // Without the decrement, the group would launch a replacement.
    const request = { InstanceId: id, ShouldDecrementDesiredCapacity: true };
    await this.scaling.send(new TerminateInstanceInAutoScalingGroupCommand(request));
    this.removed.add(id, graceSeconds);
    this.capacity = instances.length - 1;
  }

  async measure(ids: string[]): Promise<CpuReading[]> {
    const at = monotonicSeconds();
    if (!this.latest || at - this.latest.at >= PERIOD_SECONDS - 1) {
      const readings: CpuReading[] = [];
      for (let from = 0; from < ids.length; from += QUERIES_PER_CALL) {
        readings.push(...(await this.readCpu(ids.slice(from, from + QUERIES_PER_CALL))));
      }
      this.latest = { at, readings };
    }
    return this.latest.readings.filter(({ id }) => ids.includes(id));
  }

  private async group(): Promise<AutoScalingGroup> {
    const { group } = this.options;
    const request = new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [group] });
    const [found] = (await this.scaling.send(request)).AutoScalingGroups ?? [];
    if (!found) {
      const region = await this.scaling.config.region();
      throw new Error(`Check Group and Region: there is no Auto Scaling group ${group} in ${region}`);
    }
    if (!countsInstances(found)) {
      throw new Error(
        `Use a group without weights or a capacity type: the capacity of ${group} is not a count of instances`,
      );
    }
    return found;
  }

  private instancesOf({ Instances = [], DesiredCapacity = 0 }: AutoScalingGroup): Instance[] {
    const instances = Instances.filter(({ LifecycleState = '' }) => /^(Pending|InService)/.test(LifecycleState)).map(
      ({ InstanceId: id = '', LifecycleState, ProtectedFromScaleIn }) => ({
        id,
        running: LifecycleState === 'InService',
        protected: ProtectedFromScaleIn,
      }),
    );
    instances.sort((a, b) => Number(b.running) - Number(a.running) || a.id.localeCompare(b.id));
    return fillTo(DesiredCapacity, this.removed.without(instances));
  }

  private async setCapacity(DesiredCapacity: number): Promise<void> {
    const request = { AutoScalingGroupName: this.options.group, DesiredCapacity, HonorCooldown: false };
    await this.scaling.send(new SetDesiredCapacityCommand(request));
    this.capacity = DesiredCapacity;
  }

  /** By a filter, since asking by id fails as a whole for an instance that EC2 does not know of yet. */
  private async findAddresses(instances: Instance[]): Promise<void> {
    if (instances.every(({ id, running }) => !running || this.addresses.get(id))) return;
    const Filters = [{ Name: 'tag:aws:autoscaling:groupName', Values: [this.options.group] }];
    const addresses = new Map<string, string | undefined>();
    for await (const page of paginateDescribeInstances({ client: this.ec2, pageSize: 500 }, { Filters })) {
      for (const instance of page.Reservations?.flatMap(({ Instances = [] }) => Instances) ?? []) {
        addresses.set(instance.InstanceId ?? '', instance.PrivateIpAddress);
      }
    }
    this.addresses = addresses;
  }

  private async readCpu(ids: string[]): Promise<CpuReading[]> {
    // The SDK learns how far this machine's clock is from that of AWS.
    const now = Date.now() + this.scaling.config.systemClockOffset;
    const MetricDataQueries = ids.map((Value, index) => {
      const Metric = {
        Namespace: 'AWS/EC2',
        MetricName: 'CPUUtilization',
        Dimensions: [{ Name: 'InstanceId', Value }],
      };
      return { Id: `q${index}`, MetricStat: { Metric, Period: PERIOD_SECONDS, Stat: 'Average' } };
    });
    const request = { MetricDataQueries, StartTime: new Date(now - LOOK_BACK_MS), EndTime: new Date(now) };
    const newest = new Map<string, CpuReading>();
    for await (const page of paginateGetMetricData({ client: this.cloudWatch }, request)) {
      for (const { Id = '', Timestamps = [], Values = [] } of page.MetricDataResults ?? []) {
        const id = ids[Number(Id.slice(1))];
        for (const [index, time] of Timestamps.entries()) {
          const timestamp = time.getTime();
          if (timestamp > (newest.get(id)?.timestamp ?? 0)) newest.set(id, { id, cpu: Values[index], timestamp });
        }
      }
    }
    return [...newest.values()];
  }
}

/** With weights, or with vCPUs or memory as its unit, one instance can stand for any capacity. */
function countsInstances({ DesiredCapacityType, MixedInstancesPolicy, Instances = [] }: AutoScalingGroup): boolean {
  const weighable = [...(MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? []), ...Instances];
  const isWeighted = weighable.some(({ WeightedCapacity }) => Number(WeightedCapacity || 1) !== 1);
  return (DesiredCapacityType || 'units') === 'units' && !isWeighted;
}
