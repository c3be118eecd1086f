import {
  AutoScalingClient,
  DescribeAutoScalingGroupsCommand,
  SetDesiredCapacityCommand,
  TerminateInstanceInAutoScalingGroupCommand,
  type AutoScalingGroup,
} from '@aws-sdk/client-auto-scaling';
import { CloudWatchClient, paginateGetMetricData } from '@aws-sdk/client-cloudwatch';
import { EC2Client, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import type { Instance, Reading } from '../types';
import { fillTo, inTurn, isProvisional, Removed, urlOf } from './common';
import type { Service } from './threaded';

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
export class AwsProvider implements Service {
  private readonly scaling: AutoScalingClient;
  private readonly ec2: EC2Client;
  private readonly cloudWatch: CloudWatchClient;
  private readonly removed = new Removed();
  private readonly inTurn = inTurn();
  private addresses = new Map<string, string | undefined>();
  private latest: { at: number; readings: Reading[] } | undefined;

  constructor(private readonly options: AwsOptions) {
    const { region, endpoint, accessKeyId, secretAccessKey } = options;
    const credentials = accessKeyId ? { accessKeyId, secretAccessKey } : undefined;
    const config = { region: region || undefined, endpoint: endpoint || undefined, credentials };
    this.scaling = new AutoScalingClient(config);
    this.ec2 = new EC2Client(config);
    this.cloudWatch = new CloudWatchClient(config);
  }

  async list(): Promise<Instance[]> {
    const instances = this.instancesOf(await this.group());
    if (!this.options.http) return instances;
    await this.findAddresses(instances);
    return instances.map((instance) => {
      const address = this.addresses.get(instance.id);
      return address ? { ...instance, url: urlOf(address, this.options.port) } : { ...instance, running: false };
    });
  }

  create(count: number): Promise<void> {
    return this.inTurn(async () => {
      const { DesiredCapacity = 0, MaxSize = 0 } = await this.group();
      if (DesiredCapacity >= MaxSize)
        throw new Error(`the group's own maximum size is ${MaxSize}: raise it, or lower Max`);
      await this.setCapacity(Math.min(DesiredCapacity + count, MaxSize));
    });
  }

  /** Without the decrement, the group would launch a replacement. */
  remove(id: string, graceSeconds: number): Promise<void> {
    return this.inTurn(async () => {
      const group = await this.group();
      const instances = this.instancesOf(group);
      if (!instances.some((instance) => (isProvisional(id) ? instance.provisional : instance.id === id))) return;
      if (instances.length <= (group.MinSize ?? 0)) {
        throw new Error(`the group's own minimum size is ${group.MinSize}: set it to 0`);
      }
      if (isProvisional(id)) return this.setCapacity(instances.length - 1);
      const request = { InstanceId: id, ShouldDecrementDesiredCapacity: true };
      await this.scaling.send(new TerminateInstanceInAutoScalingGroupCommand(request));
      this.removed.add(id, graceSeconds);
    });
  }

  async measure(ids: string[]): Promise<Reading[]> {
    const at = Date.now();
    if (!this.latest || at - this.latest.at >= (PERIOD_SECONDS - 1) * 1000) {
      const readings: Reading[] = [];
      for (let from = 0; from < ids.length; from += QUERIES_PER_CALL) {
        readings.push(...(await this.readCpu(ids.slice(from, from + QUERIES_PER_CALL), at)));
      }
      this.latest = { at, readings };
    }
    return this.latest.readings.filter(({ id }) => ids.includes(id));
  }

  private async group(): Promise<AutoScalingGroup> {
    const { group } = this.options;
    const request = new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [group] });
    const [found] = (await this.scaling.send(request)).AutoScalingGroups ?? [];
    if (!found) throw new Error(`there is no Auto Scaling group ${group} in this region`);
    return found;
  }

  private instancesOf({ Instances = [], DesiredCapacity = 0 }: AutoScalingGroup): Instance[] {
    const instances = Instances.filter(({ LifecycleState = '' }) => /^(Pending|InService)/.test(LifecycleState)).map(
      ({ InstanceId = '', LifecycleState }) => ({ id: InstanceId, running: LifecycleState === 'InService' }),
    );
    instances.sort((a, b) => Number(b.running) - Number(a.running) || a.id.localeCompare(b.id));
    return fillTo(DesiredCapacity, this.removed.without(instances));
  }

  private async setCapacity(DesiredCapacity: number): Promise<void> {
    const request = { AutoScalingGroupName: this.options.group, DesiredCapacity, HonorCooldown: false };
    await this.scaling.send(new SetDesiredCapacityCommand(request));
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

  private async readCpu(ids: string[], now: number): Promise<Reading[]> {
    const MetricDataQueries = ids.map((Value, index) => {
      const Metric = {
        Namespace: 'AWS/EC2',
        MetricName: 'CPUUtilization',
        Dimensions: [{ Name: 'InstanceId', Value }],
      };
      return { Id: `q${index}`, MetricStat: { Metric, Period: PERIOD_SECONDS, Stat: 'Average' } };
    });
    const request = { MetricDataQueries, StartTime: new Date(now - LOOK_BACK_MS), EndTime: new Date(now) };
    const newest = new Map<string, Reading>();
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
