/** The calls that a service let in over some seconds, and those that the rate limit allowed. */
export interface CallTally {
  seconds: number;
  admitted: number;
  allowed: number;
}

/** Seconds of the past that are kept: two of the longest usual windows. */
export const KEPT_SECONDS = 120;

/** Running totals, from which the calls of any recent stretch of time follow. */
export class CallLog {
  private readonly totals: CallTally[] = [{ seconds: 0, admitted: 0, allowed: 0 }];

  /** A mark of the present, for `since`. */
  get now(): CallTally {
    return this.totals[this.totals.length - 1];
  }

  get oldest(): CallTally {
    return this.totals[0];
  }

  add({ seconds, admitted, allowed }: CallTally): void {
    const { now, totals } = this;
    totals.push({ seconds: now.seconds + seconds, admitted: now.admitted + admitted, allowed: now.allowed + allowed });
    while (this.since(totals[1]).seconds >= KEPT_SECONDS) totals.shift();
  }

  since(mark: CallTally): CallTally {
    const { now } = this;
    return {
      seconds: now.seconds - mark.seconds,
      admitted: now.admitted - mark.admitted,
      allowed: now.allowed - mark.allowed,
    };
  }

  /** The last `seconds` or a little more, as far as the log goes back. */
  last(seconds: number): CallTally {
    const from = this.now.seconds - seconds;
    return this.since(this.totals.findLast((mark) => mark.seconds <= from) ?? this.oldest);
  }
}

export function admittedRate({ admitted, seconds }: CallTally): number {
  return admitted / seconds;
}
