/** What a policy is told, and what it answers. */
import type { Decision, FleetState, Message, QueueReadings, RequestReadings } from '../messages';
import { clamp, describe, isRecord, readNumber } from '../values';

export interface Sample extends Omit<FleetState, 'instances'> {
  /** The payload: CPU %, unless the sample has a `queue` or the policy was told that it is a load of the user's own. */
  cpu: number;
  timestamp: number;
}

export interface PolicyResult {
  /** Ready plus booting. */
  count: number;
  decision: Decision;
}

export interface Policy {
  decide(sample: Sample, msg: Message): PolicyResult;
}

/** The fleet that is assumed for a message without `msg.fleet`. */
const LONE = { ready: 1, booting: 0, draining: 0, min: 0, max: 1000, bootSeconds: 150 };

export function readSample({ payload, fleet = LONE, decision }: Message, timestamp: number): Sample {
  if (decision !== undefined) throw new Error('this is already a decision: wire it to the allocator');
  const cpu = readNumber(payload, 'msg.payload', 0);
  if (!isRecord(fleet)) throw new Error(`msg.fleet must be an object, but is ${describe(fleet)}`);
  const figure = (name: keyof typeof LONE): number => readNumber(fleet[name] ?? LONE[name], `msg.fleet.${name}`, 0);
  const count = (name: keyof typeof LONE): number => Math.round(figure(name));
  const min = fleet.min == null && fleet !== LONE ? 1 : count('min');
  const sample: Sample = {
    cpu,
    timestamp,
    ready: count('ready'),
    booting: count('booting'),
    draining: count('draining'),
    min,
    max: Math.max(min, count('max')),
    bootSeconds: figure('bootSeconds'),
  };
  if (fleet.stopped === true) sample.stopped = true;
  if (fleet.shadow === true) sample.shadow = true;
  if (fleet.cpuStale === true) sample.cpuStale = true;
  if (typeof fleet.warning === 'string') sample.warning = fleet.warning;
  if (fleet.requests != null) {
    const optional = ['failed', 'latency', 'concurrency', 'waiting', 'streams'] as const;
    sample.requests = readFigures<RequestReadings>(fleet.requests, 'requests', ['offered', 'served'], optional);
  }
  if (fleet.queue != null) {
    sample.queue = readFigures<QueueReadings>(fleet.queue, 'queue', ['backlog'], ['inProgress', 'arrived', 'finished']);
  }
  return sample;
}

function readFigures<Figures>(
  given: unknown,
  part: string,
  required: readonly (keyof Figures & string)[],
  optional: readonly (keyof Figures & string)[],
): Figures {
  if (!isRecord(given)) throw new Error(`msg.fleet.${part} must be an object, but is ${describe(given)}`);
  const figures: Record<string, number> = {};
  // A mean of no values is NaN, and is treated as missing.
  const present = optional.filter((name) => given[name] != null && !Number.isNaN(given[name]));
  for (const name of [...required, ...present]) figures[name] = readNumber(given[name], `msg.fleet.${part}.${name}`, 0);
  return figures as Figures;
}

/** Whether requests or messages arrive, wait or are being worked on. */
export function hasWork({ requests, queue }: Sample): boolean {
  const figures = [requests?.offered, requests?.concurrency, requests?.waiting, requests?.streams];
  return [...figures, queue?.backlog, queue?.inProgress, queue?.arrived].some(Boolean);
}

/** Asks for `wanted` instances, as far as the fleet's limits allow. */
export function askFor(sample: Sample, wanted: number, why: string): PolicyResult {
  const { cpu, ready, booting, min, max, requests, queue } = sample;
  const from = ready + booting;
  const to = sample.stopped ? from : clamp(wanted, min, max);
  const limit = to < wanted ? `, but the maximum is ${max}` : `, but the minimum is ${min}`;
  const decision: Decision = {
    action: to > from ? 'allocate' : to < from ? 'deallocate' : 'none',
    reason: to === wanted ? why : why + limit,
    from,
    to,
    readings: queue ? { ...queue } : { cpu, ...requests },
  };
  if (!queue) decision.cpu = cpu;
  return { count: to, decision };
}

export function hold(sample: Sample, why: string): PolicyResult {
  return askFor(sample, sample.ready + sample.booting, why);
}

/** The decision for a sample that has no usable reading. The count stays, except that work wakes an empty fleet. */
export function holdOrWake(sample: Sample, why: string): PolicyResult {
  const isEmpty = sample.ready + sample.booting === 0;
  return isEmpty && hasWork(sample) ? askFor(sample, 1, 'Work has come to an empty fleet') : hold(sample, why);
}
