import { backoffSeconds } from '../runtime/backoff';
import { Breaker } from './breaker';
import type { CancelTimer } from './clock';
import { isRefusal, MAX_DELAY_SECONDS, type Decision, type Retry } from './decision';
import type { Job } from './job';
import { LinkedList, ListItem } from './linked-list';
import { Pacer } from './pacer';
import type { QuotaEstimate } from './quota';

/** The pause after refusals in a row that name no time. The longest is how late the end of a quota may be seen. */
const REFUSAL_PAUSES = { first: 0.1, longest: 2 };
/** Calls a second that a lane is assumed to manage at least. If the guess is too high, messages only come back early. */
const MIN_ASSUMED_RATE = 5;
/** The longest wait of a postponed message is the age of its lane, or this many seconds in a younger lane. */
const MIN_LONGEST_DELAY = 8;
/** An empty lane is remembered for this long after a failure. It is several times the longest gap between probes. */
const REMEMBER_FAILURE_MS = 60_000;

/** The ready jobs that share a rate, a pause and a breaker: those of one Limit by value, or else all of them. */
export class Lane extends ListItem {
  readonly jobs = new LinkedList<Job>();
  readonly breaker = new Breaker();
  /** Set while the scheduler waits for this lane's next turn. */
  cancelSleep: CancelTimer | undefined = undefined;
  private readonly pacer: Pacer;
  private pausedSince = -Infinity;
  private pausedUntil = -Infinity;
  private pauses = 0;
  private successes = 0;
  /** By delay in seconds: how many jobs were postponed for that long, and when the first of them returns. */
  private readonly overflow = new Map<number, { count: number; until: number }>();

  constructor(
    private readonly rateLimit: number,
    private readonly createdAt: number,
    /** Only the lane of a Limit by value learns its quota. For all jobs together, an adaptive node does that. */
    private readonly quota?: QuotaEstimate,
  ) {
    super();
    this.pacer = new Pacer(rateLimit);
  }

  /**
   * The first job, unless it would be a probe that may use an attempt. Such a probe is the job that has used the fewest.
   * Among those it is the newest, because a run of bad messages looks like an outage too.
   */
  nextJob(): Job {
    let best = this.jobs.first!;
    if (!this.breaker.probesUseAttempts) return best;
    for (let job = best.next; job; job = job.next) if (job.attempts <= best.attempts) best = job;
    return best;
  }

  /** How long the release of this job must wait. */
  wait(job: Job, now: number): number {
    const { breaker, pacer, quota } = this;
    if (quota) pacer.setRate(quota.rate(now), now);
    return Math.max(this.pauseLeft(now), breaker.wait(job, this.jobs.size, now), pacer.wait(now));
  }

  pauseLeft(now: number): number {
    return Math.max(0, this.pausedUntil - now);
  }

  take(job: Job, now: number): void {
    this.jobs.remove(job);
    this.breaker.released(now);
    this.pacer.released(now);
  }

  /** `pauses` is false where a controller answers refusals. */
  record(job: Job, decision: Decision, pauses: boolean, now: number): void {
    if (decision.action === 'requeue') {
      this.breaker.failed(job, decision, now);
      if (pauses && isRefusal(decision)) this.pause(job, decision, now);
    } else {
      this.breaker.succeeded(job);
      this.pauses = 0;
      this.successes++;
      this.quota?.succeeded();
    }
  }

  /**
   * For how many seconds to postpone one more job, or `undefined` if the lane can use it within a second.
   *
   * The delays are 1, 2, 4… seconds, and delay d takes the d × rate jobs that the lane can finish before delay 2d ends.
   * At 10 a second, 10 jobs come back after 1 s, 20 after 2 s, 40 after 4 s, and so on. The lane always has work, and a
   * job is postponed only a few times.
   */
  postponeFor(now: number): number | undefined {
    const age = Math.max(1, (now - this.createdAt) / 1000);
    const measured = Math.max(MIN_ASSUMED_RATE, (2 * this.successes) / age);
    const rate = this.rateLimit < Infinity && !this.breaker.outage ? this.rateLimit : measured;
    if (!this.cancelSleep || this.jobs.size < rate) return undefined;

    const pause = this.pauseLeft(now) / 1000;
    const longest = Math.min(MAX_DELAY_SECONDS, Math.max(MIN_LONGEST_DELAY, age, pause));
    for (let seconds = 1; ; seconds *= 2) {
      let group = this.overflow.get(seconds);
      if (!group || group.until <= now) this.overflow.set(seconds, (group = { count: 0, until: now + 1000 * seconds }));
      const hasRoom = group.count < seconds * rate && 2 * seconds > pause;
      if (!hasRoom && 2 * seconds <= longest) continue;
      group.count++;
      return seconds;
    }
  }

  /** Whether a new lane would do the same as this one. */
  isUnused(now: number): boolean {
    if (this.jobs.size || this.breaker.failedSince(now - REMEMBER_FAILURE_MS)) return false;
    if (this.quota && !this.quota.isForgotten(now)) return false;
    const expectsJobs = [...this.overflow].some(([seconds, { until }]) => now < until + 1000 * seconds);
    return !expectsJobs && this.pauseLeft(now) === 0 && this.pacer.isIdle(now);
  }

  private pause({ releasedAt }: Job, { retryAfter }: Retry, now: number): void {
    // Calls that were under way together are refused together, and count as one refusal.
    const isNew = releasedAt >= this.pausedSince;
    if (isNew) {
      this.pauses++;
      this.pausedSince = now;
    }
    const seconds = retryAfter ?? backoffSeconds(Math.max(1, this.pauses), REFUSAL_PAUSES);
    this.pausedUntil = Math.max(this.pausedUntil, now + 1000 * seconds);
    if (isNew) this.quota?.refused(now, this.pausedUntil);
  }
}
