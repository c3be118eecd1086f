import type { CallInterval } from './interval';

/** The share of all calls that may be refused because of probes. The aim is 2 %, and changes of the quota need the rest. */
const REFUSAL_BUDGET = 0.007;
/** A hold is longer than a window of one second. The maximum is the longest delay before a raised quota is noticed. */
const HOLD_SECONDS = { min: 2, max: 60 };
/** A hold ends when it has reached both of these. If it has more refusals than its budget allows, the limit has changed. */
const LONG_HOLD = { seconds: 12, calls: 250 };
/** A hold lasts at most this share of the limit's age. So a limit that lasted 6 s is gone within 10 s of its end. */
const AGE_SHARE = 0.5;
/** A limit that differs by this factor from the last one is a new limit. Repeated measures differ by less. */
const NEW_LIMIT_FACTOR = 1.2;
/** The limit is gone when a probe reaches this many times its value. A burst allowance lets a probe reach about 2. */
const GONE_FACTOR = 3;
/** The increase in each round of a probe, as a share. It starts small, because a limit seldom changes, and then doubles. */
const STEP = { first: 0.01, max: 1 };
/** The limit stays within this many times the actual use, because a limit that is not reached is not tested. */
const MAX_OVER_USE = 2;
/** A round counts from this many accepted calls, so that one call's timing cannot decide it. */
const MIN_ROUND_CALLS = 2;
/** The limit does not rise if a smaller share of the calls was accepted. Lookups with frequent 404s stay above this share. */
export const MIN_ACCEPTED_SHARE = 0.25;

/**
 * A limit on calls, which lasts only while the service confirms it. After a cut, the limit is held until the refusals are
 * a small share of the accepted calls. A hold is always short compared with the limit's age. Then a probe raises the limit
 * faster and faster, until the next cut.
 */
export class Limit {
  private found: number | undefined;
  /** The value at the end of the last hold, and the seconds for which holds have ended near it. */
  private settled = { value: 0, age: 0 };
  private hold: { seconds: number; calls: number; minSeconds: number; refused: number } | undefined;
  private round = emptyRound();
  private step = STEP.max;

  /** Each raise adds `minRaise` at least. */
  constructor(
    private current: number,
    private readonly minRaise = 0,
  ) {}

  get value(): number {
    return this.current;
  }

  /** The value of the last cut. It is absent once a probe has gone far above it. */
  get safe(): number | undefined {
    return this.found;
  }

  get isHolding(): boolean {
    return this.hold !== undefined;
  }

  cut(value: number, refused: number, minSeconds = 0): void {
    const { hold } = this;
    const overBudget = hold ? Math.max(0, hold.refused - REFUSAL_BUDGET * hold.calls) : 0;
    this.hold = {
      seconds: 0,
      calls: 0,
      minSeconds: Math.max(HOLD_SECONDS.min, minSeconds),
      refused: overBudget + refused,
    };
    this.current = this.found = value;
    this.round = emptyRound();
    this.step = STEP.first;
  }

  /** The limit may be wrong, so a probe starts now. */
  probeNow(): void {
    this.hold = undefined;
    this.settled.age = 0;
  }

  /** Takes an interval that has led to no cut. `use` is how much of the limit was in use, in the limit's own unit. */
  advance(interval: CallInterval, use: number, roundSeconds: number): void {
    const { hold, settled, current } = this;
    settled.age += interval.seconds;
    if (!hold) return this.probe(interval, use, roundSeconds);

    hold.seconds += interval.seconds;
    hold.calls += interval.accepted;
    const isNew = current > NEW_LIMIT_FACTOR * settled.value || current < settled.value / NEW_LIMIT_FACTOR;
    const age = isNew ? 0 : settled.age;
    const isWithinBudget =
      REFUSAL_BUDGET * hold.calls >= hold.refused ||
      (hold.seconds >= LONG_HOLD.seconds && hold.calls >= LONG_HOLD.calls);
    const isOver = isWithinBudget || hold.seconds >= Math.min(AGE_SHARE * age, HOLD_SECONDS.max);
    if (!isOver || hold.seconds < hold.minSeconds) return;
    this.hold = undefined;
    this.settled = { value: current, age };
  }

  private probe({ seconds, accepted, failed }: CallInterval, use: number, roundSeconds: number): void {
    const { round, current } = this;
    round.seconds += seconds;
    round.accepted += accepted;
    round.failed += failed;
    round.use += use * seconds;
    if (round.seconds < roundSeconds || round.accepted < MIN_ROUND_CALLS) return;
    this.round = emptyRound();

    const ceiling = (MAX_OVER_USE * round.use) / round.seconds;
    if (ceiling <= current || round.accepted < MIN_ACCEPTED_SHARE * (round.accepted + round.failed)) return;
    if (this.found && current > GONE_FACTOR * this.found) this.found = undefined;
    // At a low rate a round waits for its calls, and then takes a larger step.
    const step = Math.max(this.step, (STEP.first * round.seconds) / roundSeconds);
    this.current = Math.max(current + this.minRaise, Math.min(ceiling, current * (1 + step)));
    this.step = Math.min(STEP.max, 2 * step);
  }
}

function emptyRound(): Record<'seconds' | 'accepted' | 'failed' | 'use', number> {
  return { seconds: 0, accepted: 0, failed: 0, use: 0 };
}
