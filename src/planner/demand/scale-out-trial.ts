/**
 * Finds out how many instances are of use to a congested service. The throughput of a fleet rises with its count up to a
 * knee. After the knee it is level, because something else is the limit, such as a shared database or a bug:
 *
 *     throughput = capacity of one instance × min(count, knee)
 *
 * The fleet grows until its answers prove a knee, and then it returns to a count a little above the knee.
 * The constants were chosen on simulated overloads.
 */
import { backoffSeconds } from '../../runtime/backoff';
import { fitKnee, type KneeFit } from './knee';
import {
  CHANGE_FACTOR,
  deviationOf,
  exceeds,
  extended,
  inFlightOf,
  isFallingBehind,
  latencyOf,
  NO_TRAFFIC,
  throughputOf,
  type Traffic,
} from './traffic';

/** More instances help while this share of the largest fleet may be useful. A fleet that grew by half in vain is at two thirds. */
const MIN_USEFUL_SHARE = 0.75;
/** A count is judged early if the result is clear, and otherwise after `answers` or `maxSeconds`. */
const EVIDENCE = { answersToHelp: 20, secondsToFail: 15, answers: 100, maxSeconds: 40 };
/** The most seconds that a new count needs to show its throughput. Clients that wait for an answer move to it late. */
const SETTLING_SECONDS = { whileFallingBehind: 5, otherwise: 30 };
/** The count to return to, over the lowest knee that is likely. Too few instances do more harm than too many. */
const SPARE_FACTOR = 1.25;
/** A fleet was full if it had this latency, or served this share of its requests, compared with the calm fleet. */
const FULL = { slowdown: 1.15, servedShare: 0.95 };
/** When to try again after more instances did not help. */
const RETRY_SECONDS = { first: 600, longest: 3600 };

export interface Finding extends KneeFit {
  verdict: 'helps' | 'open' | 'failed';
  /** The count to return to if the trial has failed, and otherwise the largest count that it has tried. */
  count: number;
  /** The congested traffic of the smallest fleet and of the present fleet. */
  smallest: Traffic;
  present: Traffic;
  /** A larger fleet has done clearly better than the smallest. */
  hasHelped: boolean;
  isRetry: boolean;
}

export class ScaleOutTrial {
  /** The congested traffic at each count of instances. */
  private readonly phases = new Map<number, Traffic>();
  private ready: number;
  private settlingSeconds = 0;
  private failedSeconds = 0;
  private retries = 0;

  /** `earlierCapacity` is the requests a second that one instance was able to serve before this congestion. */
  constructor(
    private readonly firstCount: number,
    private readonly earlierCapacity: number,
  ) {
    this.ready = firstCount;
  }

  /** `isEvidence` says that requests waited, and that the load and the count were the same, for the whole window. */
  learn(window: Traffic, ready: number, isEvidence: boolean): Finding {
    const isCounted = this.settle(window, ready) && isEvidence;
    if (this.hasRisen(window, 'arrived') || (isCounted && this.hasRisen(window, 'served'))) this.phases.clear();
    else if (isCounted) this.phases.set(ready, extended(this.at(ready), window));
    // If this count serves less than the largest, its instances are full, whatever smaller fleets seemed to show.
    if (isCounted && exceeds(this.at(Math.max(...this.phases.keys())), this.at(ready), 'served', 1)) {
      for (const count of this.phases.keys()) if (count < ready) this.phases.delete(count);
    }

    const finding = this.judge();
    if (finding.verdict === 'failed') this.failedSeconds += window.seconds;
    if (this.failedSeconds > backoffSeconds(this.retries + 1, RETRY_SECONDS)) {
      this.retries++;
      this.failedSeconds = 0;
      this.phases.clear();
    }
    return finding;
  }

  /** Whether the requests that were in flight at the last change of the count had their answers before this window. */
  private settle(window: Traffic, ready: number): boolean {
    const isSettled = ready === this.ready && this.settlingSeconds < window.seconds / 3;
    const longest = isFallingBehind(window) ? SETTLING_SECONDS.whileFallingBehind : SETTLING_SECONDS.otherwise;
    const latency = latencyOf(window) || 0;
    this.settlingSeconds = ready === this.ready ? this.settlingSeconds - window.seconds : Math.min(longest, latency);
    this.ready = ready;
    return isSettled;
  }

  /** Whether a rate has risen by more than the count explains. The earlier counts then met another load or another limit. */
  private hasRisen(window: Traffic, rate: 'arrived' | 'served'): boolean {
    const largest = Math.max(...this.phases.keys());
    return exceeds(window, this.at(largest), rate, 2, Math.max(1, this.ready / largest));
  }

  private judge(): Finding {
    const largest = Math.max(this.ready, ...this.phases.keys());
    const smallest = Math.min(largest, ...this.phases.keys());
    const fit = fitKnee(this.phases, largest);
    const verdict = this.verdictOn(largest, fit);
    const hasHelped = fit.knee.likely > CHANGE_FACTOR * smallest || wasFull(this.at(smallest), this.at(largest));
    const useful = Math.max(fit.knee.likely, hasHelped ? smallest : 0);
    // A service that loses requests keeps two instances, because few answers cannot tell a knee of 1 from one of 2.
    const floor = Math.max(this.firstCount, isFallingBehind(this.at(largest)) ? 2 : 1);
    return {
      ...fit,
      verdict,
      count: verdict === 'failed' ? Math.max(floor, Math.round(SPARE_FACTOR * useful)) : largest,
      smallest: this.at(smallest),
      present: this.at(this.ready),
      hasHelped,
      isRetry: this.retries > 0,
    };
  }

  private verdictOn(largest: number, { knee, full }: KneeFit): Finding['verdict'] {
    const traffic = this.at(largest);
    const needed = MIN_USEFUL_SHARE * largest;
    const seemsToHelp = knee.best >= needed && full.served > 0;
    if (largest <= this.firstCount || (seemsToHelp && traffic.served >= EVIDENCE.answersToHelp)) return 'helps';
    if (traffic.seconds < EVIDENCE.secondsToFail) return 'open';
    if (knee.highest < needed) return 'failed';
    if (traffic.served < EVIDENCE.answers && traffic.seconds < EVIDENCE.maxSeconds) return 'open';
    // A larger fleet gives a clearer result. That is not worth trying if the instances serve far less than they used to.
    return seemsToHelp || throughputOf(traffic) > this.earlierCapacity / 2 ? 'helps' : 'failed';
  }

  private at(count: number): Traffic {
    return this.phases.get(count) ?? NO_TRAFFIC;
  }
}

/** Whether a fleet did clearly worse than the calm fleet after it. Requests that were still in service are not lost. */
export function wasFull(fleet: Traffic, calm: Traffic): boolean {
  const served = fleet.served + 2 * deviationOf(fleet.served);
  const wasSlower = latencyOf({ ...fleet, served }) > FULL.slowdown * latencyOf(calm);
  const servedShare = (served + inFlightOf(calm)) / fleet.arrived;
  return wasSlower || servedShare < FULL.servedShare * Math.min(1, calm.served / calm.arrived);
}
