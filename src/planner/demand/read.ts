/** The one place that chooses what a sample's demand is read from. */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { RequestReadings } from '../../messages';
import { hasWork, type Sample } from '../../scaling/sample';
import { isLosing } from './congestion';
import { cpuDemand, cpuStateSchema, LIMITING_CPU, newCpuState } from './cpu';
import { newQueueState, queueDemand, queueStateSchema } from './queue';
import { newRequestsState, requestsDemand, requestsStateSchema } from './requests';
import type { Bound, Demand, Timing } from './types';

export interface DemandOptions {
  /** The CPU % that counts as full. */
  saturation: number;
  /** Seconds that a queued message may wait. */
  maxWait: number;
  /** The user's own: how much of the payload, and how many requests a second, one instance carries. */
  perInstance?: number | undefined;
  requestsPerInstance?: number | undefined;
}

export const demandStateSchema = v.object({
  cpu: cpuStateSchema,
  requests: requestsStateSchema,
  queue: queueStateSchema,
  /** The first `perInstance`. Loads stay in this unit, so that what was learned outlives a change of the setting. */
  ownUnit: v.nullable(v.pipe(amount, v.gtValue(0))),
});
export type DemandState = v.InferOutput<typeof demandStateSchema>;

export function newDemandState(): DemandState {
  return { cpu: newCpuState(), requests: newRequestsState(), queue: newQueueState(), ownUnit: null };
}

/** A figure in the user's terms as a load: in the payload's unit with `perInstance`, and else in busy instances. */
export function toLoad(state: DemandState, value: number, { perInstance }: DemandOptions): number {
  return perInstance ? value / (state.ownUnit ??= perInstance) : value;
}

/** `spikeSize` is a change of load that is too large to be believed from one reading. */
export function readDemand(
  state: DemandState,
  sample: Sample,
  timing: Timing,
  options: DemandOptions,
  spikeSize: number,
): Demand {
  const { perInstance, saturation, maxWait } = options;
  const { queue, requests } = sample;
  if (perInstance) {
    const load = toLoad(state, sample.cpu, options);
    const capacity = toLoad(state, perInstance, options);
    const atLeast = { count: Math.ceil(sample.cpu / perInstance - 1e-9), reason: 'the load needs that many now' };
    return { load, capacity, idle: !load && !hasWork(sample), atLeast };
  }
  if (queue) return queueDemand(state.queue, sample, queue, timing, { maxWait, spikeSize });
  if (!requests) return cpuDemand(state.cpu, sample, timing, { saturation, spikeSize });

  const traffic = sample.ready ? requests : overInterval(requests, timing);
  // The first rates after a silence were measured over about one interval, and do not stand for all of it.
  const measured = { ...timing, elapsed: Math.min(timing.elapsed, 2 * timing.interval) };
  const ofRequests = requestsDemand(state.requests, sample, traffic, measured, options.requestsPerInstance);
  // A full CPU that serves far less than it did may be spent on a fault. What is lost then says nothing of the demand.
  const isCpuSuspect = sample.cpu >= LIMITING_CPU && isLosing(state.requests.service.condition);
  const believed = isCpuSuspect ? { ...traffic, served: traffic.offered } : traffic;
  const ofCpu = cpuDemand(state.cpu, { ...sample, requests: believed }, timing, { saturation, spikeSize });
  const demand = tighterOf(ofCpu, ofRequests);
  return isCpuSuspect ? { ...demand, atMost: ofRequests.atMost } : demand;
}

/** One request that wakes a fleet 5 ms after a sample is not 200 a second. */
function overInterval(requests: RequestReadings, { elapsed, interval }: Timing): RequestReadings {
  return { ...requests, offered: requests.offered * Math.min(1, elapsed / interval) };
}

/** A service needs what the scarcer of its two resources needs. */
function tighterOf(cpu: Demand, requests: Demand): Demand {
  const atLeast = higher(cpu.atLeast, requests.atLeast);
  const { idle, warning, rescaled, unprovenInstances } = requests;
  const cpuCount = cpu.load / cpu.capacity;
  if (requests.load / requests.capacity > cpuCount) return { ...requests, atLeast };

  // Whatever holds the requests up, the CPU that they do use is needed.
  const limit = warning ? requests.atMost : undefined;
  const atMost = limit && { ...limit, count: Math.max(limit.count, Math.ceil(cpuCount)) };
  return { ...cpu, idle, warning, rescaled, unprovenInstances, atLeast, atMost };
}

function higher(one: Bound | undefined, other: Bound | undefined): Bound | undefined {
  return (one?.count ?? 0) >= (other?.count ?? 0) ? one : other;
}
