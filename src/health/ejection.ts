/**
 * Passive ejection: a back end that fails users' requests gets no requests for a while, and then gets one as a trial.
 * At most half of the back ends are ejected, because more load on the others does not cure a failure that most of them
 * share. Times are in milliseconds.
 */
import { backoffSeconds, type Backoff } from '../runtime/backoff';
import { REQUESTS_TO_FAIL } from './fault';

/**
 * Seconds from an ejection to the trial. The pause doubles with each failed trial, and stays short so that a repaired
 * back end returns soon.
 */
const TRIAL_PAUSE: Backoff = { first: 1, longest: 10 };

/** Counts the requests that one back end has failed in a row. */
export class RequestFailures {
  private count = 0;
  private lastReason: string | undefined;
  private trials = 0;
  private trialAt = 0;

  get inARow(): number {
    return this.count;
  }

  /** Why the back end should be ejected, if it should. */
  get reason(): string | undefined {
    return this.count >= REQUESTS_TO_FAIL ? this.lastReason : undefined;
  }

  /** If the request was not even sent, it cannot be the cause, so one such failure is enough for an ejection. */
  failed(reason: string, wasSent: boolean, now: number): void {
    const wasFailing = this.reason !== undefined;
    this.count = Math.max(this.count + 1, wasSent ? 0 : REQUESTS_TO_FAIL);
    this.lastReason = reason;
    if (!wasFailing) this.postponeTrial(now);
  }

  clear(): void {
    this.count = this.trials = 0;
  }

  isTrialDue(now: number): boolean {
    return now >= this.trialAt;
  }

  /** Called when the back end is given a request. If it is failing and its trial is due, this request is the trial. */
  assigned(now: number): void {
    if (this.reason === undefined || !this.isTrialDue(now)) return;
    this.trials++;
    this.postponeTrial(now);
  }

  private postponeTrial(now: number): void {
    this.trialAt = now + 1000 * backoffSeconds(this.trials + 1, TRIAL_PAUSE);
  }
}

/** Chooses among the `failing` back ends, of `total` that pass their checks. Those that are ejected already come first. */
export function chooseEjected<Backend>(failing: Backend[], total: number, ejected: ReadonlySet<Backend>): Set<Backend> {
  const inOrder = failing.toSorted((a, b) => Number(ejected.has(b)) - Number(ejected.has(a)));
  return new Set(inOrder.slice(0, Math.floor(total / 2)));
}
