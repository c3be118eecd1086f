/** The share of calls that probes may get refused: at most half of the 2 % aimed at, and less where that is quick. */
const BUDGET = { most: 0.01, thrifty: 0.003 };
/** Seconds between probes: at the least, and at the most for the sake of thrift. */
const HOLD = { shortest: 2, thrifty: 6 };
/** A probe's first step is small, since the limit has seldom moved. Each further one is larger, up to a bound. */
const STEP = { first: 0.01, growth: 1.5, largest: 0.4 };
/** The first climb has nothing to lose, and doubles. */
const FIRST_CLIMB = 1;

/**
 * When to look for a higher limit, and how boldly. A probe ends in refusals, and the next one waits until enough calls
 * have been accepted to keep those within the budget.
 */
export class ProbeSchedule {
  private step = FIRST_CLIMB;
  private hold: { least: number; seconds: number; accepted: number; refused: number } | undefined;

  get probing(): boolean {
    return !this.hold;
  }

  /** Stays below the limit until `refused` calls are paid for, and for `seconds` at least. */
  holdAfter(refused: number, seconds = 0): void {
    this.hold = { least: Math.max(HOLD.shortest, seconds), seconds: 0, accepted: 0, refused };
    this.slowDown();
  }

  advance(seconds: number, accepted: number): void {
    const { hold } = this;
    if (!hold) return;
    hold.seconds += seconds;
    hold.accepted += accepted;
    const budget = hold.seconds < HOLD.thrifty ? BUDGET.thrifty : BUDGET.most;
    if (hold.seconds >= hold.least && hold.accepted * budget >= hold.refused) this.hold = undefined;
  }

  /** The factor by which to raise the limit for the next round. */
  nextFactor(): number {
    const { step } = this;
    if (step < STEP.largest) this.step = Math.min(STEP.largest, step * STEP.growth);
    return 1 + step;
  }

  slowDown(): void {
    this.step = STEP.first;
  }
}
