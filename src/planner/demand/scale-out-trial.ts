/**
 * Compares a congested fleet with the larger fleet that follows it. If instances were missing, the service improves in
 * proportion to their number. If the cause is a shared database or a bug, it does not improve at all.
 */
import { clamp } from '../../values';
import { chanceIn, NO_TRAFFIC, sum, throughputOf, type Traffic } from './traffic';

/** A fleet that is larger by less than this factor shows nothing. */
const MIN_GROWTH = 1.1;
/** A throughput or a speed of answers that has risen by this factor was held back before. */
const MIN_EASING = 1.15;
/** Each instance of a fleet that has doubled in vain serves half as much. This share of its throughput lies well above that. */
const MIN_KEPT_SHARE = 0.75;
/** A trial fails after no less than the first of these seconds, and is decided after the second whatever chance may hide. */
const TRIAL_SECONDS = { min: 10, max: 120 };

/** A trial is `void` if nothing can be concluded from it. */
type Verdict = 'open' | 'helped' | 'failed' | 'void';

export class ScaleOutTrial {
  private smaller = NO_TRAFFIC;
  private larger = NO_TRAFFIC;
  /** The smaller fleet has served less than arrived. Otherwise it has only made requests wait. */
  private overloaded = false;

  constructor(readonly ready: number) {}

  /** The traffic of the congested fleet, and that of the larger fleet. */
  get before(): Traffic {
    return this.smaller;
  }

  get after(): Traffic {
    return this.larger;
  }

  /** Takes a congested window of a fleet that has not grown yet. */
  extend(window: Traffic, isOverloaded: boolean): void {
    this.smaller = sum(this.smaller, window);
    this.overloaded ||= isOverloaded;
  }

  get isOverload(): boolean {
    return this.overloaded;
  }

  hasGrown(ready: number): boolean {
    return ready >= MIN_GROWTH * this.ready;
  }

  /** Whether better traffic of a larger fleet shows that the smaller fleet was full. More throughput may be a new load. */
  wasFull(better: Traffic): boolean {
    const { smaller } = this;
    if (this.overloaded && better.served / better.seconds > (MIN_EASING * smaller.served) / smaller.seconds)
      return true;
    const ifUseless = (smaller.served * better.requestSeconds) / smaller.requestSeconds;
    return better.served > Math.max(MIN_EASING * ifUseless, ifUseless + chanceIn(2 * ifUseless));
  }

  /** Takes a congested window of the larger fleet. */
  judge(window: Traffic, serviceSeconds: number): Verdict {
    this.larger = sum(this.larger, window);
    if (!this.smaller.seconds) return 'void';
    // Served for each second is the throughput. Served for each second in flight is 1 / latency, by Little's law.
    const verdicts = [this.compare('seconds'), this.larger.requestSeconds ? this.compare('requestSeconds') : 'failed'];
    if (verdicts.includes('helped')) return 'helped';
    // The smaller fleet may have given too few answers ever to be sure. While the larger one falls behind too, a new trial
    // is better than waiting.
    const { arrived, served, failed, seconds } = this.larger;
    const isFallingBehind = arrived - served - failed > chanceIn(arrived + served);
    const hasRisen = throughputOf(this.larger) > MIN_KEPT_SHARE * throughputOf(this.smaller);
    if (isFallingBehind && hasRisen && verdicts[0] === 'open' && seconds >= TRIAL_SECONDS.min) return 'void';
    // New instances give their first answers after one service time.
    const minSeconds = clamp(3 * serviceSeconds, TRIAL_SECONDS.min, TRIAL_SECONDS.max / 2);
    if (this.larger.seconds < minSeconds || verdicts.includes('open')) return 'open';
    // The smaller fleet was seen too briefly, or under a lighter load.
    const isUnlike =
      this.smaller.seconds < minSeconds / 3 || (!this.overloaded && this.larger.arrived > 1.5 * this.larger.served);
    return isUnlike ? 'void' : 'failed';
  }

  private compare(per: 'seconds' | 'requestSeconds'): Verdict {
    const { smaller, larger } = this;
    const scale = larger[per] / smaller[per];
    const ifUseless = smaller.served * scale;
    const growth = larger.instanceSeconds / larger.seconds / this.ready;
    // A shared limit may leave a part of the new instances of use, so the line is drawn halfway.
    const enough = ifUseless * Math.sqrt(growth);
    const chance = larger.seconds < TRIAL_SECONDS.max ? chanceIn(ifUseless * (1 + scale)) : 0;
    if (larger.served > Math.max(enough, ifUseless + chance)) return 'helped';
    return larger.served > Math.min(enough, ifUseless * growth - chance) ? 'open' : 'failed';
  }
}
