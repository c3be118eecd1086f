import type { FleetState, Message } from '../messages';
import { readSample } from '../scaling/sample';
import { isRecord, readNumber } from '../values';

/** A fleet at one moment. */
export interface FleetSnapshot {
  timestamp: number;
  cpu: number;
  ready: number;
  booting: number;
  /** The work asked of the fleet, in instances at 100 % CPU. */
  demand: number;
  requests?: FleetState['requests'];
  /** Where work queues: running totals, in instance-seconds, of the work that came, was done, and was late or refused. */
  work?: Record<'demanded' | 'done' | 'lost', number>;
}

/** What a sample, or the decision that was made of it, tells of the fleet. */
export function observationOf({ payload, fleet, decision, actual }: Message, timestamp: number): FleetSnapshot {
  // A simulated fleet also tells what is true now, where its readings come late or leave something out.
  const truth = isRecord(actual) ? actual : undefined;
  const now = truth && isRecord(fleet) ? { ...fleet, requests: truth.requests, queue: undefined } : fleet;
  const decided = isRecord(decision) ? (decision.cpu ?? 0) : undefined;
  const sample = readSample({ payload: truth?.cpu ?? decided ?? payload, fleet: now }, timestamp);
  const { ready, booting, requests, queue } = sample;

  const cpu = queue ? 0 : sample.cpu;
  const unserved = requests?.served ? Math.max(1, requests.offered / requests.served) : 1;
  const measured = cpu || !isRecord(decision) ? (cpu / 100) * ready * unserved : (decision.demand ?? 0);
  const demand = readNumber(truth?.demand ?? measured, 'the demand');
  const observation: FleetSnapshot = { timestamp, cpu, ready, booting, demand, requests };

  const work = truth?.work;
  if (!isRecord(work)) return observation;
  const total = (name: string): number => readNumber(work[name], `msg.actual.work.${name}`, 0);
  return { ...observation, work: { demanded: total('demanded'), done: total('done'), lost: total('lost') } };
}

export interface FleetScoreOptions {
  /** The CPU % above which the fleet is saturated. */
  saturation?: number;
  /** What an instance-second of lost demand costs, in idle instance-seconds. */
  shortfallCost?: number;
}

/** A figure is `null` when the samples cannot tell it. */
export interface FleetResult {
  /** Seconds with the CPU above the threshold. */
  saturation: number;
  /** Mean milliseconds for a served request. */
  response: number | null;
  /** Requests offered and not served. */
  lost: number | null;
  /** Σ ready instances × seconds; as in the Proliot paper, a booting instance does not count. */
  energy: number;
  /** Σ ready and booting instances × seconds: what is paid for. */
  instanceSeconds: number;
  /** Percent of the demand that was above the ready capacity or, where work queues, was late or refused. */
  lostDemand: number | null;
  /** (idle instance-seconds + shortfallCost × lost instance-seconds) / demanded instance-seconds */
  cost: number | null;
  /** How often the number of instances changed. */
  actions: number;
}

/**
 * Scores a run in constant memory. Each observation's load holds until the next one, so the last only ends the run.
 * A loop acts just after a sample, so the count that the next sample shows is paid for over the whole interval, and the
 * instances that served are those ready at both of its ends.
 */
export class FleetScore {
  /** All that is saved of a score. It goes on from these after a restart, without the time between. */
  readonly totals = {
    saturation: 0,
    energy: 0,
    paid: 0,
    demanded: 0,
    shortfall: 0,
    done: 0,
    actions: 0,
    offered: 0,
    served: 0,
    timed: 0,
    milliseconds: 0,
  };
  private readonly threshold: number;
  private readonly shortfallCost: number;
  private last: FleetSnapshot | undefined;

  constructor({ saturation = 80, shortfallCost = 20 }: FleetScoreOptions = {}) {
    this.threshold = saturation;
    this.shortfallCost = shortfallCost;
  }

  add(next: FleetSnapshot): void {
    const { last, totals } = this;
    this.last = next;
    if (!last) return;
    const seconds = (next.timestamp - last.timestamp) / 1000;
    const serving = Math.min(last.ready, next.ready);
    const count = next.ready + next.booting;
    if (last.cpu > this.threshold) totals.saturation += seconds;
    if (count !== last.ready + last.booting) totals.actions++;
    totals.energy += serving * seconds;
    totals.paid += count * seconds;
    if (last.work && next.work) {
      totals.demanded += next.work.demanded - last.work.demanded;
      totals.done += next.work.done - last.work.done;
      totals.shortfall += next.work.lost - last.work.lost;
    } else {
      totals.demanded += last.demand * seconds;
      totals.done += Math.min(last.demand, serving) * seconds;
      totals.shortfall += Math.max(0, last.demand - serving) * seconds;
    }

    if (!last.requests) return;
    const { offered, served, latency } = last.requests;
    totals.offered += offered * seconds;
    totals.served += served * seconds;
    if (latency === undefined) return;
    totals.timed += served * seconds;
    totals.milliseconds += latency * served * seconds;
  }

  result(): FleetResult {
    const { totals } = this;
    const { saturation, energy, paid, demanded, shortfall, actions } = totals;
    const idle = paid - totals.done;
    return {
      saturation,
      response: totals.timed ? totals.milliseconds / totals.timed : null,
      lost: totals.offered ? Math.max(0, totals.offered - totals.served) : null,
      energy,
      instanceSeconds: paid,
      lostDemand: demanded ? (100 * shortfall) / demanded : null,
      cost: demanded ? (idle + this.shortfallCost * shortfall) / demanded : null,
      actions,
    };
  }
}
