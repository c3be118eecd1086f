import type { CallInterval } from './interval';

/** The share of calls that probes may get refused. It leaves half of the 2 % aimed at for changes of the quota. */
const REFUSAL_BUDGET = 0.007;
/** A hold outlasts a window of one second. The longest is how late the end of an old, low quota may be seen. */
const HOLD_SECONDS = { min: 2, max: 60 };
/** No hold outlasts both of these. More refusals than they pay for came from a change of the limit, not from a probe. */
const LONG_HOLD = { seconds: 12, calls: 250 };
/** A hold lasts at most this share of the limit's age. So a limit that lasted 6 s is gone within 10 s of its end. */
const AGE_SHARE = 0.5;
/** A limit that differs by this factor from the last one is a new limit. Repeated measures differ by less. */
const NEW_LIMIT_FACTOR = 1.2;
/** A probe that passes this many times the limit has shown that it is gone. A burst allowance lets about 2 pass. */
const GONE_FACTOR = 3;
/** The raise in each round of a probe, as a share. It starts small, since a limit has seldom moved, and then doubles. */
const STEP = { first: 0.01, max: 1 };
/** A limit that is not used proves nothing, so it stays within this many times the use. */
const MAX_OVER_USE = 2;
/** A round counts from this many accepted calls, so that one call's timing cannot decide it. */
const MIN_ROUND_CALLS = 2;
/** No raise follows a round in which a smaller share of the calls was accepted. Lookups with many a 404 stay above it. */
export const MIN_ACCEPTED_SHARE = 0.25;

/**
 * A limit on calls, which lasts only while the service confirms it. After a cut it holds until enough calls have been
 * accepted to pay for the refusals, but never for long compared with its own age. It then rises, faster and faster,
 * until the next cut.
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

  /** The value of the last cut, until a probe has left it far behind. */
  get safe(): number | undefined {
    return this.found;
  }

  get isHolding(): boolean {
    return this.hold !== undefined;
  }

  cut(value: number, refused: number, minSeconds = 0): void {
    const { hold } = this;
    const unpaid = hold ? Math.max(0, hold.refused - REFUSAL_BUDGET * hold.calls) : 0;
    this.hold = { seconds: 0, calls: 0, minSeconds: Math.max(HOLD_SECONDS.min, minSeconds), refused: unpaid + refused };
    this.current = this.found = value;
    this.round = emptyRound();
    this.step = STEP.first;
  }

  /** The limit may be wrong, so a probe starts now. */
  doubt(): void {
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
    const isPaid =
      REFUSAL_BUDGET * hold.calls >= hold.refused ||
      (hold.seconds >= LONG_HOLD.seconds && hold.calls >= LONG_HOLD.calls);
    const isOver = isPaid || hold.seconds >= Math.min(AGE_SHARE * age, HOLD_SECONDS.max);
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
