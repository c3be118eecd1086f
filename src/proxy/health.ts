/** Whether a back end is fit for requests, judged by the requests that it gets and by checks. Times are milliseconds. */
import type { BackendFault } from '../fleet/router';
import { backoffSeconds, type Backoff } from '../runtime/backoff';
import { HUNG, type CheckFault } from './check';

/** One request may fail by its own fault, so it takes several. */
const FAILURES_IN_A_ROW = 5;
/** Between the checks of a back end that is out. */
const RECHECK: Backoff = { first: 1, longest: 10 };
/** A back end that has said nothing for this long has its port tried. That leaves no line in its access log. */
const PORT_CHECK_MS = 2000;
/** After this long it is asked over HTTP, if there is cause for doubt. A health path is asked this often in any case. */
const HTTP_CHECK_MS = 5000;
/** How long a check may go unanswered, unless the last one has shown the back end to be slow with everything. */
const HUNG_MS = 5000;

export type CheckKind = 'port' | 'http';

export class BackendHealth {
  /** Why it is out. */
  fault: BackendFault | undefined;
  private failuresInARow = 0;
  /** It has failed requests although it may pass checks, so only a request can show that it has recovered. */
  private failsRequests = false;
  private trialDue = false;
  /** Its health path says so, which outweighs the requests that it serves. */
  private reportsUnwell = false;
  /** It took the last connection to its port, and then hung up or left it open. So do some healthy servers. */
  private suspect = false;
  private rechecks = 0;
  private answeredAt: number;
  private checkedAt: number;
  private httpCheckedAt: number;
  private check: { kind: CheckKind; since: number } | undefined;
  private hungAfterMs = HUNG_MS;

  /** `onVerdict` hears that it is out, again at each check that it fails, and `undefined` when it is back. */
  constructor(
    now: number,
    private readonly onVerdict: (fault: BackendFault | undefined) => void,
  ) {
    this.answeredAt = this.checkedAt = this.httpCheckedAt = now;
  }

  get usable(): boolean {
    return !this.fault || this.trialDue;
  }

  /** It is being given a request. */
  assigned(): void {
    this.trialDue = false;
  }

  answered(status: number, now: number): void {
    this.answeredAt = now;
    if (status >= 500) this.failed({ kind: 'errors', reason: `it answered ${status}` }, now);
  }

  succeeded(): void {
    this.failuresInARow = 0;
    if (this.fault && !this.reportsUnwell) this.recover();
  }

  failed(fault: BackendFault, now: number): void {
    const unreachable = fault.kind === 'unreachable';
    if (!unreachable && ++this.failuresInARow < FAILURES_IN_A_ROW) return;
    this.failsRequests = !unreachable;
    if (this.fault?.kind === fault.kind) return;
    this.checkedAt = now;
    this.takeOut(fault);
  }

  /** The check to begin now, if any, whose result is owed to `checked`. `owesAnswer`: a request waits for it. */
  nextCheck(now: number, hasHealthPath: boolean, owesAnswer: boolean): CheckKind | undefined {
    if (this.check) {
      const silence = now - Math.max(this.check.since, this.answeredAt);
      if (silence > this.hungAfterMs && this.fault?.kind !== 'hung') this.takeOut(HUNG);
      return undefined;
    }
    const kind = this.dueCheck(now, hasHealthPath, owesAnswer || this.suspect);
    if (kind) this.check = { kind, since: now };
    return kind;
  }

  checked(fault: CheckFault | undefined, now: number): void {
    if (!this.check) return;
    const { kind, since } = this.check;
    this.check = undefined;
    this.checkedAt = now;
    if (kind === 'http') this.httpCheckedAt = now;
    if (kind === 'http' && !fault) this.hungAfterMs = Math.max(HUNG_MS, 2 * (now - since));
    if (this.fault) this.rechecks++;

    this.suspect = kind === 'port' && fault !== undefined && fault.kind !== 'unreachable';
    if (this.suspect) return;
    this.reportsUnwell = fault?.selfReported === true;
    if (fault) {
      if (this.reportsUnwell || this.answeredAt < since) this.takeOut(fault);
    } else if (this.fault && kind === 'http') {
      if (this.failsRequests && this.fault.kind === 'errors') this.trialDue = true;
      else this.recover();
    }
  }

  private dueCheck(now: number, hasHealthPath: boolean, inDoubt: boolean): CheckKind | undefined {
    if (this.fault)
      return now - this.checkedAt >= 1000 * backoffSeconds(this.rechecks + 1, RECHECK) ? 'http' : undefined;
    if (hasHealthPath && now - this.httpCheckedAt >= HTTP_CHECK_MS) return 'http';
    const quietSince = (checkedAt: number): number => now - Math.max(checkedAt, this.answeredAt);
    if (inDoubt && quietSince(this.httpCheckedAt) >= HTTP_CHECK_MS) return 'http';
    return quietSince(this.checkedAt) >= PORT_CHECK_MS ? 'port' : undefined;
  }

  private takeOut(fault: BackendFault): void {
    this.fault = fault;
    this.trialDue = false;
    this.onVerdict(fault);
  }

  private recover(): void {
    this.fault = undefined;
    this.failsRequests = this.trialDue = false;
    this.failuresInARow = this.rechecks = 0;
    this.onVerdict(undefined);
  }
}
