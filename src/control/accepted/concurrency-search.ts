import { roundSeconds, type CallInterval } from './interval';
import { ProbeSchedule } from './probe-schedule';

/** Up to this many calls in flight, one more or less changes the rate by 8 % or more. */
const COARSE = 12;
/** A refusal below this share of the safe limit is no near miss: the limit has fallen, or is of another kind. */
const NEAR_MISS = 0.75;
/** Answers on their way back count as in flight, so a cut can fall short. Each of a run goes this much deeper. */
const DEEPER = 0.02;
const MOST_CUTS = 3;
/** The pace over what the limit allows. It only bounds a run of refusals, so it is tighter during a probe. */
const PACE = { holding: 5, probing: 1.7 };

/**
 * Follows a limit on the calls in flight. A call that is refused as the nth in flight shows that the limit is below n.
 * The search stays at the highest number that draws no refusal, and now and then tries more.
 */
export class ConcurrencySearch {
  limit: number;
  /** Holds that went by without a refusal. */
  cleanHolds = 0;
  private readonly probes = new ProbeSchedule();
  /** The limit of a probe, before rounding. */
  private wanted: number;
  private round = { seconds: 0, accepted: 0 };
  /** Seconds since the last cut. For one round, refusals are of calls that were made before it. */
  private sinceCut = 0;
  /** Calls accepted in a row with the window full, since the limit last changed. */
  private acceptedWhenFull = 0;
  /** Cuts and refusals since the last clean hold. */
  private cuts = 0;
  private refused = 0;

  constructor(public safeLimit: number) {
    this.limit = this.wanted = safeLimit;
    this.probes.holdAfter(0.5);
  }

  paceAt(latency: number): number {
    return ((this.limit > this.safeLimit ? PACE.probing : PACE.holding) * this.limit) / latency;
  }

  /** Returns false if the interval's refusals are not what a limit on the calls in flight would give. */
  observe(interval: CallInterval, latency: number): boolean {
    const { seconds, accepted, refused, concurrency, refusedConcurrency = 0 } = interval;
    this.sinceCut += seconds;
    this.refused += refused;
    if (refused) return this.onRefusal(refusedConcurrency, latency);

    const full = concurrency > this.limit - Math.max(0.5, 0.2 * this.limit);
    if (full) this.acceptedWhenFull += accepted;
    if (this.probes.probing) {
      if (full || !accepted) this.climb(interval, latency);
    } else {
      this.probes.advance(seconds, accepted);
      if (this.probes.probing) [this.cleanHolds, this.cuts, this.refused] = [this.cleanHolds + 1, 0, 0];
    }
    return true;
  }

  private climb({ seconds, accepted }: CallInterval, latency: number): void {
    const { round } = this;
    round.seconds += seconds;
    round.accepted += accepted;
    if (round.seconds < roundSeconds(latency) || round.accepted < this.limit) return;
    this.round = { seconds: 0, accepted: 0 };
    this.wanted = Math.max(this.wanted + 1, this.wanted * this.probes.nextFactor());
    this.limit = Math.floor(this.wanted);
    this.acceptedWhenFull = 0;
  }

  private onRefusal(refusedConcurrency: number, latency: number): boolean {
    const { limit, safeLimit } = this;
    // More than the calls of 0.15 s are no probe's doing, and would put the next one off for too long.
    this.probes.holdAfter(Math.min(this.refused, 2 + (0.15 * limit) / latency));
    if (refusedConcurrency > limit) return this.sinceCut < 2 * roundSeconds(latency);
    if (refusedConcurrency < Math.max(2, NEAR_MISS * safeLimit) || this.cuts === MOST_CUTS) return false;
    // A limit on the calls in flight refuses at once. A quota with a burst lets a full window through for a while.
    if (limit <= COARSE && this.acceptedWhenFull > 2 * limit) return false;

    const cut = Math.min(refusedConcurrency - 1, Math.floor(limit * (1 - DEEPER * this.cuts++)));
    this.limit = this.wanted = this.safeLimit = Math.max(1, cut);
    this.sinceCut = this.acceptedWhenFull = 0;
    this.round = { seconds: 0, accepted: 0 };
    return true;
  }
}
