import { roundSeconds, type CallInterval } from './interval';
import { LatencyGuard } from './latency-guard';
import { Limit, MIN_ACCEPTED_SHARE } from './limit';
import { Lockout } from './lockout';
import { RateSearch } from './rate-search';
import { BackgroundRefusals } from './background-refusals';

/** The seconds until the next sample. Samples are more frequent while calls are being refused. */
const SAMPLE_SECONDS = { usual: 0.25, refusing: 0.05 };
/** The running means are over this many calls, or this many seconds if that is more. */
const MEAN = { calls: 10, seconds: 0.75 };
/**
 * A refusal points to a concurrency limit if this many more calls than the mean were in flight. Under a rate quota, one
 * refusal in six looks like that by chance.
 */
const CONCURRENCY_EXCESS = 0.7;
/** How many rounds a limit is kept after latency has lowered it. The probe and the measurement after it take about as long. */
const SLOW_HOLD_ROUNDS = 8;
/** The prefetch has room for this many extra seconds of calls, to allow for the trip to the broker and for late timers. */
const TRANSIT_SECONDS = 0.1;

/** What a service has been found to accept: calls a second, counted over `window` seconds, or calls in flight. */
export interface Quota {
  kind: 'rate' | 'concurrency';
  value: number;
  window?: number;
}

export type ServiceState = 'working' | 'slow' | 'failing' | 'refusing' | 'down';

export interface CallLimits {
  concurrency: number;
  rate: number;
  nextSample: number;
  state: ServiceState;
}

/**
 * Calls a service as fast as it accepts. There is a limit on the rate and a limit on the calls in flight, and each rises
 * until it is cut. A rise in latency, or a refusal with more calls than usual in flight, cuts the second limit. Any other
 * refusal cuts the rate.
 */
export class AcceptedLimit {
  private readonly byRate = new RateSearch();
  private inFlight: { limit: Limit; cause: 'refusals' | 'latency' } | undefined;
  private readonly guard = new LatencyGuard();
  private readonly lockout = new Lockout();
  private readonly background = new BackgroundRefusals();
  private readonly usual = { latency: 0, concurrency: 1, acceptedShare: 1 };
  private prefetch = 1;
  private last: CallInterval | undefined;

  /** `known` is what an earlier run found. */
  constructor(known?: Quota) {
    if (known?.kind === 'rate') this.byRate.resume(known.value, known.window);
    if (known?.kind === 'concurrency') this.cutInFlight(known.value, 'refusals', 0);
  }

  get quota(): Quota | undefined {
    const value = this.inFlight?.cause === 'refusals' && this.inFlight.limit.safe;
    const { quota } = this.byRate;
    return value ? { kind: 'concurrency', value } : quota && { kind: 'rate', ...quota };
  }

  get limits(): CallLimits {
    const { byRate, inFlight, guard, lockout, background, last } = this;
    return {
      concurrency: guard.isReady ? Math.floor(inFlight?.limit.value ?? this.prefetch) : 1,
      rate: Math.min(background.pace * byRate.rate, lockout.maxRate),
      nextSample: last?.refused && !lockout.isLong ? SAMPLE_SECONDS.refusing : SAMPLE_SECONDS.usual,
      state: this.state,
    };
  }

  observe(interval: CallInterval): void {
    const { byRate, lockout, background } = this;
    const wasLockedOut = lockout.isActive;
    this.guard.noteLateSample(interval.seconds - this.limits.nextSample);
    this.last = interval;
    this.average(interval);
    const ended = lockout.observe(interval, this.usual.latency);
    if (ended) byRate.reopen(ended);

    if (background.isTesting) {
      background.learn(interval, byRate.rate);
      return byRate.probeNow();
    }
    if (!wasLockedOut && (this.inFlight?.limit ?? byRate).isHolding) background.learn(interval, byRate.rate);
    byRate.count(interval, this.usual.latency);
    if (background.areExceeded(interval, byRate.rate)) this.cut(interval);
    else if (!wasLockedOut) this.advance(interval);
    this.followLatency(interval);
    this.fitPrefetch();
  }

  private get state(): ServiceState {
    if (this.last?.down) return 'down';
    if (this.lockout.isLong) return 'refusing';
    if (this.usual.acceptedShare < MIN_ACCEPTED_SHARE) return 'failing';
    return this.inFlight?.cause === 'latency' && this.inFlight.limit.safe ? 'slow' : 'working';
  }

  private cut({ refused, refusedConcurrency = 0, concurrency }: CallInterval): void {
    if (refusedConcurrency >= Math.max(this.usual.concurrency, concurrency) + CONCURRENCY_EXCESS) {
      const limit = Math.min(this.inFlight?.limit.value ?? Infinity, refusedConcurrency - 1);
      this.cutInFlight(limit, 'refusals', refused);
    } else {
      this.inFlight = undefined;
      this.byRate.cut(refused, this.background.share);
    }
  }

  private advance(interval: CallInterval): void {
    const { latency, concurrency } = this.usual;
    this.byRate.advance(interval, latency);
    const limit = this.inFlight?.limit;
    if (!limit || this.guard.isMeasuring) return;
    limit.advance(interval, concurrency, roundSeconds(latency));
    if (!limit.safe && interval.accepted && interval.concurrency < limit.value / 2) this.inFlight = undefined;
  }

  private followLatency(interval: CallInterval): void {
    const limit = this.guard.observe(interval, this.inFlight?.limit.value ?? Infinity);
    if (limit === Infinity) this.inFlight = undefined;
    else if (limit) this.cutInFlight(limit, 'latency', 0, SLOW_HOLD_ROUNDS * roundSeconds(this.usual.latency));
  }

  private cutInFlight(calls: number, cause: 'refusals' | 'latency', refused: number, minSeconds = 0): void {
    const limit = this.inFlight?.limit ?? new Limit(calls, 1);
    limit.cut(Math.max(1, calls), refused, minSeconds);
    this.inFlight = { limit, cause };
  }

  private average({ seconds, accepted, failed, latency, concurrency }: CallInterval): void {
    const { usual } = this;
    const ended = accepted + failed;
    if (ended) usual.acceptedShare += Math.min(1, ended / MEAN.calls) * (accepted / ended - usual.acceptedShare);
    if (!accepted) return;
    const weight = usual.latency ? Math.min(1, accepted / MEAN.calls, seconds / MEAN.seconds) : 1;
    usual.latency += weight * (latency - usual.latency);
    usual.concurrency += weight * (concurrency - usual.concurrency);
  }

  /** Each change of the prefetch is a new subscription, so it moves only when it is far from what is needed. */
  private fitPrefetch(): void {
    const needed = 2 * this.usual.concurrency + TRANSIT_SECONDS * this.byRate.rate + 1;
    if (this.prefetch < needed || this.prefetch > 3 * needed) this.prefetch = Math.ceil(1.5 * needed);
  }
}
