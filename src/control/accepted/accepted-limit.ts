import { clamp } from '../../values';
import { ConcurrencySearch } from './concurrency-search';
import type { CallInterval } from './interval';
import { LatencyGuard } from './latency-guard';
import { LimitKind } from './limit-kind';
import { Lockout } from './lockout';
import { RateSearch } from './rate-search';
import { StrayRefusals } from './stray-refusals';

/** Seconds to the next sample: as a rule, and while calls are being refused. */
const SAMPLE_SECONDS = { usual: 0.25, refusing: 0.05 };
/** The running means of calls are over this many, or these seconds if that is more. That of lateness is over samples. */
const MEAN = { calls: 10, seconds: 0.75, samples: 10 };
/** Seconds of a call's latency that are put down to this process: a call waits for about five turns of its event loop. */
const SLACK = { least: 0.005, turns: 5 };
/** Many calls in flight make the process late themselves, so the slack of all of them together is bounded, in seconds. */
const TOTAL_SLACK = 10;
/** Clean holds after which a limit on the calls in flight counts as real. */
const PROVEN_HOLDS = 3;
/** Until then it must allow this share of the safe rate, which leaves room for noise in the latency. */
const NO_WORSE = 0.9;
/** Seconds of calls that a paced window has room for beyond its own, for the trip to the broker and late timers. */
const TRANSIT = 0.1;

/** What a service has been found to accept: calls a second, or calls in flight. */
export interface Quota {
  kind: 'rate' | 'concurrency';
  value: number;
}

export type LimiterPhase = 'searching' | 'holding' | 'slow' | 'refusing' | 'down';

export interface CallLimits {
  concurrency: number;
  rate: number;
  nextSample: number;
  state: LimiterPhase;
}

/**
 * Calls a service as fast as it accepts. Refusals are put down to a quota of calls a second, unless they come only when
 * more calls than usual are in flight. Whichever is searched for, a service that slows down gets fewer calls at once.
 */
export class AcceptedLimit {
  private byRate: RateSearch;
  /** While present, it stands in for the search for a rate. */
  private byConcurrency: ConcurrencySearch | undefined;
  private readonly guard = new LatencyGuard();
  private readonly lockout = new Lockout();
  private readonly strays = new StrayRefusals();
  private readonly kind = new LimitKind();
  /** Running means over the accepted calls. */
  private readonly usual = { latency: 0, deviation: 0, concurrency: 1 };
  /** The running mean of the seconds by which samples come later than asked, as they do in a busy process. */
  private lateness = 0;
  private window = 1;
  private refusing = false;
  private down = false;

  /** `known` is what an earlier run found. */
  constructor(known?: Quota) {
    this.byRate = new RateSearch(known?.kind === 'rate' ? known.value : undefined);
    if (known?.kind === 'concurrency') this.byConcurrency = new ConcurrencySearch(known.value);
  }

  get quota(): Quota | undefined {
    const { byRate, byConcurrency } = this;
    if (byConcurrency) return { kind: 'concurrency', value: byConcurrency.safeLimit };
    return byRate.safeRate === undefined ? undefined : { kind: 'rate', value: byRate.safeRate };
  }

  get limits(): CallLimits {
    const { byRate, byConcurrency, lockout, usual, strays } = this;
    const rate = byConcurrency && usual.latency ? byConcurrency.paceAt(usual.latency) : strays.pace * byRate.rate;
    return {
      concurrency: Math.min(byConcurrency?.limit ?? this.window, this.guard.ceiling),
      rate: lockout.active ? Math.min(rate, lockout.probeRate) : rate,
      nextSample: this.refusing && lockout.seconds < 1 ? SAMPLE_SECONDS.refusing : SAMPLE_SECONDS.usual,
      state: this.state,
    };
  }

  observe(sampled: CallInterval): void {
    const late = clamp(sampled.seconds - this.limits.nextSample, 0, 1);
    this.lateness += (late - this.lateness) / MEAN.samples;
    // The first refusals of an outage are no measure of a quota.
    if (sampled.down && !this.down) this.byRate = new RateSearch(this.byRate.safeRate);
    this.down = sampled.down;
    if (this.down) return;

    const interval = this.withoutStrays(sampled);
    this.average(interval);
    this.guard.observe(interval, this.slack);
    if (this.byConcurrency) this.followConcurrency(this.byConcurrency, interval);
    else this.followRate(interval, sampled);
    this.refusing = interval.refused > 0 || this.lockout.seconds > 0;
    this.fitWindow();
  }

  private get state(): LimiterPhase {
    if (this.down) return 'down';
    if (this.lockout.active && this.lockout.seconds >= 1) return 'refusing';
    if (this.guard.limiting) return 'slow';
    return this.quota ? 'holding' : 'searching';
  }

  private get slack(): number {
    return SLACK.least + Math.min(SLACK.turns * this.lateness, TOTAL_SLACK / this.usual.concurrency);
  }

  private withoutStrays(sampled: CallInterval): CallInterval {
    const { strays, lockout, byConcurrency } = this;
    const hadStrays = strays.share > 0;
    if (!byConcurrency && !lockout.active) strays.learn(sampled, this.byRate.probing);
    // All that was measured until now took strays for a quota.
    if (strays.share && !hadStrays) this.byRate = new RateSearch();
    return strays.filter(sampled, lockout.seconds || byConcurrency ? 0 : this.byRate.rate, !this.quota);
  }

  private followRate(interval: CallInterval, sampled: CallInterval): void {
    const { byRate, lockout, usual } = this;
    const { active, seconds } = lockout;
    const { rate, probing: probed } = byRate;
    lockout.observe(interval, usual.latency);
    if (active) {
      byRate.count(interval);
      if (!lockout.active) byRate.reopen(seconds);
    } else byRate.observe(interval, usual.latency);

    // The measured number lags behind a probe, and a burst after a pause raises it. Little's law gives one that does not.
    const concurrency = Math.min(probed ? Infinity : usual.concurrency, 0.5 + rate * usual.latency);
    const limit = this.kind.concurrencyLimit(sampled, { ...usual, concurrency });
    if (!limit) return;
    lockout.end();
    this.byConcurrency = new ConcurrencySearch(limit);
  }

  private followConcurrency(search: ConcurrencySearch, interval: CallInterval): void {
    const { concurrency, latency } = this.usual;
    this.byRate.count(interval);
    const proven = search.cleanHolds >= PROVEN_HOLDS;
    const fits = search.observe(interval, latency);
    if (fits && (proven || search.safeLimit / latency > NO_WORSE * (this.byRate.safeRate ?? 0))) return;
    this.byConcurrency = undefined;
    this.kind.doubt(proven);
    if (proven) this.byRate = new RateSearch(concurrency / latency);
  }

  private average({ seconds, accepted, latency, deviation, concurrency }: CallInterval): void {
    const { usual } = this;
    if (!accepted) return;
    const weight = usual.latency ? Math.min(1, accepted / MEAN.calls, seconds / MEAN.seconds) : 1;
    const variance = deviation ** 2 + (usual.latency ? (latency - usual.latency) ** 2 : 0);
    usual.deviation = Math.sqrt((1 - weight) * usual.deviation ** 2 + weight * variance);
    usual.latency += weight * (latency - usual.latency);
    usual.concurrency += weight * (concurrency - usual.concurrency);
  }

  /** Each change of the prefetch is a new subscription, so the window moves only when it is well off. */
  private fitWindow(): void {
    const needed = 2 * this.usual.concurrency + TRANSIT * this.byRate.rate + 1;
    if (this.window < needed || this.window > 3 * needed) this.window = Math.ceil(1.5 * needed);
  }
}
