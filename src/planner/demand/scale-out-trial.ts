/**
 * Finds out whether more instances help a congested service. If instances were missing, each instance of a larger fleet
 * serves as much as before. If the cause is a shared database or a bug, each instance serves less:
 *
 *     useful instances = what the fleet serves / the most that one instance has served in this congestion
 */
import { BALANCE_SHARE } from './congestion';
import { deviationOf, inFlightOf, NO_TRAFFIC, sum, throughputOf, type Traffic } from './traffic';

/** More instances help while this share of them is useful. A fleet that grew by half in vain is at two thirds. */
const MIN_USEFUL_SHARE = 0.75;
/** Unless it clearly helps, a trial is judged after `minSeconds` if this many answers were expected, or after `maxSeconds`. */
const EVIDENCE = { answers: 60, minSeconds: 10, maxSeconds: 60 };
/** A queue that needs more seconds than this to end gets more instances. It is about the time of a slow boot. */
const MAX_DRAIN_SECONDS = 120;

export type Verdict = 'helps' | 'open' | 'failed';

export class ScaleOutTrial {
  /** The congested traffic at each count of instances. */
  private readonly phases = new Map<number, Traffic>();

  /** `onset` is the window in which the congestion began. The instances may have been idle for a part of it. */
  constructor(
    readonly firstCount: number,
    private readonly onset: Traffic,
  ) {}

  get hasMeasurement(): boolean {
    return this.phases.size > 0;
  }

  /** The congested traffic of the first fleet that was measured. */
  get first(): Traffic {
    return this.phases.values().next().value ?? this.onset;
  }

  /** The traffic in which one instance served the most. A high figure from few answers may be chance. */
  get fullest(): Traffic {
    const candidates = [...this.phases.values(), this.phases.get(this.firstCount) ?? this.onset];
    return candidates.sort((a, b) => throughputOf(b, -1) - throughputOf(a, -1))[0];
  }

  /** The sum of the phases that pass the test, and that differ from the fullest phase only by chance. */
  fullTraffic(test: (phase: Traffic) => boolean = () => true): Traffic {
    const lowest = throughputOf(this.fullest, -1);
    const phases = [...this.phases.values()].filter((phase) => throughputOf(phase, 1) >= lowest && test(phase));
    return phases.reduce((total, phase) => sum(total, phase), NO_TRAFFIC);
  }

  /** Takes the congested traffic since the count of instances last changed. */
  judge(ready: number, phase: Traffic, isDraining: boolean): Verdict {
    const { seconds, arrived, served, instanceSeconds } = phase;
    if (!seconds) return ready > this.firstCount ? 'open' : 'helps';
    this.phases.set(ready, phase);
    // If the queue will soon be gone, the fleet is large enough.
    const inFlight = inFlightOf(phase);
    const surplus = served - (1 + BALANCE_SHARE) * arrived;
    if (isDraining || surplus > Math.max(deviationOf(inFlight), (inFlight * seconds) / MAX_DRAIN_SECONDS))
      return 'open';
    if (ready <= this.firstCount) return 'helps';
    const expected = throughputOf(this.fullest, -1) * instanceSeconds;
    if (throughputOf(phase, -1) > MIN_USEFUL_SHARE * throughputOf(this.fullest)) return 'helps';
    if (seconds < (expected >= EVIDENCE.answers ? EVIDENCE.minSeconds : EVIDENCE.maxSeconds)) return 'open';
    return served > MIN_USEFUL_SHARE * expected ? 'helps' : 'failed';
  }

  usefulInstances({ served, seconds }: Traffic): number {
    return served && served / seconds / (throughputOf(this.fullTraffic()) || throughputOf(this.fullest));
  }
}
