/**
 * Passive ejection: a back end that fails users' requests gets none for a while, and then gets one as a trial. At most
 * half of the back ends are ejected, since a failure that most of them share is not cured by loading the others more.
 * Times are milliseconds.
 */
import { backoffSeconds, type Backoff } from '../runtime/backoff';
import { REQUESTS_TO_FAIL } from './fault';

/** Seconds from an ejection to the trial. The pause doubles with each failed trial, and a cured back end is soon back. */
const TRIAL_PAUSE: Backoff = { first: 1, longest: 10 };

/** One back end's run of failed requests. */
export class RequestFailures {
  private count = 0;
  private lastReason: string | undefined;
  private trials = 0;
  private trialAt = 0;

  get inARow(): number {
    return this.count;
  }

  /** Why it deserves to be ejected, if it does. */
  get reason(): string | undefined {
    return this.count >= REQUESTS_TO_FAIL ? this.lastReason : undefined;
  }

  /** A request that could not be sent cannot be at fault, so one such failure is enough. */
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

  /** It is given a request. If it is failing and its trial is due, this request is that trial. */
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
