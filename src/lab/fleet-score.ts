import type { FleetState } from '../messages';

/** A fleet at one moment. */
export interface Observation {
  timestamp: number;
  cpu: number;
  ready: number;
  booting: number;
  /** The work asked of the fleet, in instances at 100 % CPU. */
  demand: number;
  requests?: FleetState['requests'];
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
  /** Percent of the demand that was above the ready capacity. */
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
  private readonly threshold: number;
  private readonly shortfallCost: number;
  private last: Observation | undefined;
  private saturation = 0;
  private energy = 0;
  private paid = 0;
  private demanded = 0;
  private shortfall = 0;
  private actions = 0;
  private offered = 0;
  private served = 0;
  private timed = 0;
  private milliseconds = 0;

  constructor({ saturation = 80, shortfallCost = 20 }: FleetScoreOptions = {}) {
    this.threshold = saturation;
    this.shortfallCost = shortfallCost;
  }

  add(next: Observation): void {
    const { last } = this;
    this.last = next;
    if (!last) return;
    const seconds = (next.timestamp - last.timestamp) / 1000;
    const serving = Math.min(last.ready, next.ready);
    const count = next.ready + next.booting;
    if (last.cpu > this.threshold) this.saturation += seconds;
    if (count !== last.ready + last.booting) this.actions++;
    this.energy += serving * seconds;
    this.paid += count * seconds;
    this.demanded += last.demand * seconds;
    this.shortfall += Math.max(0, last.demand - serving) * seconds;

    if (!last.requests) return;
    const { offered, served, latency } = last.requests;
    this.offered += offered * seconds;
    this.served += served * seconds;
    if (latency === undefined) return;
    this.timed += served * seconds;
    this.milliseconds += latency * served * seconds;
  }

  result(): FleetResult {
    const { saturation, energy, paid, demanded, shortfall, actions } = this;
    const idle = paid - (demanded - shortfall);
    return {
      saturation,
      response: this.timed ? this.milliseconds / this.timed : null,
      lost: this.offered ? Math.max(0, this.offered - this.served) : null,
      energy,
      instanceSeconds: paid,
      lostDemand: demanded ? (100 * shortfall) / demanded : null,
      cost: demanded ? (idle + this.shortfallCost * shortfall) / demanded : null,
      actions,
    };
  }
}
