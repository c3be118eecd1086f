import { reasonOf } from '../values';
import type { CancelTimer, Clock } from './clock';
import { retryDelay, usesAttempt, type Park, type Retry } from './decision';
import type { Job } from './job';
import type { Failure, Source } from './source';

export interface RetryOptions {
  /** The attempt after which a message is parked, unless an ack node has a number of its own. */
  attempts: number;
  /** Jobs keep their place in the queue, so a retry waits here, unsettled. */
  ordered: boolean;
}

export interface RetryListener {
  /** Its delay is over. */
  due(job: Job): void;
  /** The source has taken it over. `parked` is set if it was given up. */
  stored(job: Job, parked?: Failure): void;
}

export interface RetryProgress {
  /** Jobs that have failed and are still unsettled. */
  held: number;
  /** The failed jobs that the source refused to store, and its reason. */
  refused: { count: number; reason: string } | undefined;
  /** The last failure, while its message waits for the next attempt. */
  lastFailure: string | undefined;
}

/** How often a message that could not be parked is offered to the source again. */
const PARK_AGAIN_SECONDS = 5;

/** Holds the `delayed` and `storing` jobs. A job that the source refuses to store waits here, so it is not lost. */
export class Retries {
  private readonly delayed = new Map<Job, { cancel: CancelTimer; failure: Failure; dueAt: number }>();
  private readonly storing = new Set<Job>();
  private readonly refusals = new Map<Job, string>();
  private last = { reason: '', until: -Infinity };

  constructor(
    private readonly source: Source,
    private readonly options: RetryOptions,
    private readonly clock: Clock,
    private readonly listener: RetryListener,
  ) {}

  get size(): number {
    return this.delayed.size + this.storing.size;
  }

  get storingCount(): number {
    return this.storing.size;
  }

  /** A job that failed after its ack has no place left to keep, and only the source can keep it over a restart. */
  waitsInPlace({ unsettled }: Job): boolean {
    return (this.options.ordered && unsettled) || !!this.source.retriesInPlace;
  }

  isDelayed(job: Job): boolean {
    return this.delayed.has(job);
  }

  /** If the breaker applies the growing delay, the job waits here only for the first one, and is ready when the outage ends. */
  fail(job: Job, decision: Retry | Park, isDelayedByBreaker: boolean): void {
    const counts = decision.action === 'park' || usesAttempt(decision);
    if (counts) job.attempts++;
    const failure: Failure = { attempts: job.attempts, reason: decision.reason, answer: decision.answer };
    if (decision.action === 'park') return this.park(job, failure);
    if (counts && job.attempts >= (decision.attempts ?? this.options.attempts)) return this.park(job, failure);

    const seconds = decision.retryAfter ?? retryDelay(counts && !isDelayedByBreaker ? job.attempts : 1, decision.delay);
    this.last = { reason: failure.reason, until: Math.max(this.last.until, this.clock.now() + 1000 * seconds) };
    if (this.waitsInPlace(job)) return this.hold(job, seconds, failure);
    // A source may need a queue for each delay, so a time that a service has named is rounded up to a power of two.
    const rounded = decision.retryAfter === undefined ? seconds : 2 ** Math.max(0, Math.ceil(Math.log2(seconds)));
    this.retryAtSource(job, rounded, failure);
  }

  retryAtSource(job: Job, seconds: number, failure: Failure): void {
    this.store(job, this.source.retryAfter(job.delivery, seconds, failure), () => this.hold(job, seconds, failure));
  }

  /** Keeps the job out of the flow for a time, unsettled. */
  hold(job: Job, seconds: number, failure: Failure): void {
    if (job.unsettled) this.source.recordAttempts(job.delivery, job.attempts, seconds);
    this.delay(job, seconds, failure, () => {
      this.refusals.delete(job);
      this.listener.due(job);
    });
  }

  /** The `delayed` jobs, with the milliseconds that each has left to wait. */
  list(now: number): { job: Job; failure: Failure; left: number }[] {
    return [...this.delayed].map(([job, { failure, dueAt }]) => ({ job, failure, left: dueAt - now }));
  }

  progress(now: number): RetryProgress {
    const [reason] = this.refusals.values();
    return {
      held: this.size,
      refused: reason === undefined ? undefined : { count: this.refusals.size, reason },
      lastFailure: now < this.last.until ? this.last.reason : undefined,
    };
  }

  /** Takes out the jobs that the source has taken back. A job that failed after its ack is not one of them. */
  clear(all: boolean): Job[] {
    const jobs = [...this.delayed.keys(), ...this.storing].filter((job) => all || job.unsettled);
    for (const job of jobs) {
      this.delayed.get(job)?.cancel();
      for (const jobsByState of [this.delayed, this.storing, this.refusals]) jobsByState.delete(job);
    }
    return jobs;
  }

  private park(job: Job, failure: Failure): void {
    const again = (): void => this.delay(job, PARK_AGAIN_SECONDS, failure, () => this.park(job, failure));
    this.store(job, this.source.park(job.delivery, failure), again, failure);
  }

  private store(job: Job, stored: Promise<void>, ifRefused: () => void, parked?: Failure): void {
    job.state = 'storing';
    this.storing.add(job);
    stored.then(
      () => {
        if (!this.storing.delete(job)) return;
        this.refusals.delete(job);
        this.listener.stored(job, parked);
      },
      (error) => {
        if (!this.storing.delete(job)) return;
        this.refusals.set(job, reasonOf(error));
        ifRefused();
      },
    );
  }

  private delay(job: Job, seconds: number, failure: Failure, then: () => void): void {
    job.state = 'delayed';
    const cancel = this.clock.after(1000 * seconds, () => {
      this.delayed.delete(job);
      then();
    });
    this.delayed.set(job, { cancel, failure, dueAt: this.clock.now() + 1000 * seconds });
  }
}
