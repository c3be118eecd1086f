/** The one place that chooses what a sample's demand is read from. */
import * as v from 'valibot';
import type { Sample } from '../../scaling/sample';
import { amount } from '../../schemas';
import { CpuDemand } from './cpu';
import { metricDelaySchema } from './metric-delay';
import { OwnLoadDemand } from './own-load';
import { QueueDemand, queueSchema } from './queue';
import { RequestDemand } from './requests';
import { serviceSchema } from './service-model';
import type { Demand, DemandEstimator, Timing } from './types';

export interface DemandOptions {
  /** The CPU % that counts as full. */
  saturation: number;
  /** Seconds that a queued message may wait. */
  maxWait: number;
  /** The user's own: how much of the payload, and how many requests a second, one instance carries. */
  perInstance?: number | undefined;
  requestsPerInstance?: number | undefined;
}

export const learnedDemandSchema = v.partial(
  v.object({
    cpu: metricDelaySchema,
    requests: serviceSchema,
    queue: queueSchema,
    ownUnit: v.pipe(amount, v.gtValue(0)),
  }),
);
export type LearnedDemand = v.InferOutput<typeof learnedDemandSchema>;

export class DemandSources implements DemandEstimator {
  private readonly cpu: CpuDemand;
  private readonly requests: RequestDemand;
  private readonly queue: QueueDemand;
  private readonly ownLoad: OwnLoadDemand | undefined;
  private readonly ownUnit: number | undefined;

  constructor({ saturation, maxWait, perInstance, requestsPerInstance }: DemandOptions, learned: LearnedDemand = {}) {
    this.cpu = new CpuDemand(saturation, learned.cpu);
    this.requests = new RequestDemand(requestsPerInstance, learned.requests);
    this.queue = new QueueDemand(maxWait, learned.queue);
    this.ownUnit = learned.ownUnit ?? perInstance;
    this.ownLoad = perInstance ? new OwnLoadDemand(perInstance, learned.ownUnit ?? perInstance) : undefined;
  }

  estimate(sample: Sample, timing: Timing, spikeSize: number): Demand {
    if (this.ownLoad) return this.ownLoad.estimate(sample);
    if (sample.queue) return this.queue.estimate(sample, timing, spikeSize);
    const ofCpu = this.cpu.estimate(sample, timing, spikeSize);
    return sample.requests ? scarcerOf(ofCpu, this.requests.estimate(sample, timing)) : ofCpu;
  }

  /** A figure of `msg.history` as a load. It is in the payload's unit with `perInstance`, and otherwise a load already. */
  toLoad(value: number): number {
    return this.ownLoad && this.ownUnit ? value / this.ownUnit : value;
  }

  save(): LearnedDemand {
    return { cpu: this.cpu.save(), requests: this.requests.save(), queue: this.queue.save(), ownUnit: this.ownUnit };
  }
}

/** A service needs what the scarcer of its two resources needs. Only its requests show whether more instances help. */
function scarcerOf(cpu: Demand, requests: Demand): Demand {
  const atLeast = (cpu.atLeast?.count ?? 0) > (requests.atLeast?.count ?? 0) ? cpu.atLeast : requests.atLeast;
  const { idle, warning, rescaled, atMost, unprovenInstances } = requests;
  const scarcer = requests.load / requests.capacity > cpu.load / cpu.capacity ? requests : cpu;
  // A load that more instances are not believed to carry must not be learned as demand.
  const load = idle ? 0 : Math.min(scarcer.load, atMost?.count ?? Infinity);
  return { ...scarcer, load, idle, warning, rescaled, atLeast, atMost, unprovenInstances };
}
