/** What a policy is told, and what it answers. */
import type { Decision, FleetState, Message } from '../messages';
import { clamp, describe, isRecord, readNumber } from '../values';

export interface Sample extends Omit<FleetState, 'instances'> {
  cpu: number;
  timestamp: number;
}

export interface Verdict {
  /** Ready plus booting. */
  count: number;
  decision: Decision;
}

export interface Policy {
  decide(sample: Sample, msg: Message): Verdict;
}

/** What a message without `msg.fleet` is taken to describe. */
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
  const { requests } = fleet;
  if (isRecord(requests)) {
    const rate = (name: string): number => readNumber(requests[name], `msg.fleet.requests.${name}`, 0);
    sample.requests = { offered: rate('offered'), served: rate('served') };
  }
  return sample;
}

/** The verdict that asks for `wanted` instances, as far as the fleet's limits allow. */
export function verdict({ cpu, ready, booting, min, max }: Sample, wanted: number, why: string): Verdict {
  const count = clamp(wanted, min, max);
  const change = count - ready - booting;
  const limit = count < wanted ? `, but the maximum is ${max}` : `, but the minimum is ${min}`;
  const action = change > 0 ? 'allocate' : change < 0 ? 'deallocate' : 'none';
  const reason = count === wanted ? why : why + limit;
  return { count, decision: { action, reason, from: ready + booting, to: count, readings: { cpu }, cpu } };
}

export function hold(sample: Sample, why: string): Verdict {
  return verdict(sample, sample.ready + sample.booting, why);
}
