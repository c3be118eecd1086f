import { clamp } from '../../values';

/** A source is silent after this many of its longest recent gaps. Several lost messages in a row stay within it. */
const TIMEOUT_GAPS = 10;
/** A network needs about this long to come back. */
const MIN_TIMEOUT_SECONDS = 30;
const MAX_TIMEOUT_SECONDS = 86_400;
/** Until two gaps are known, a source has the time that a battery sensor may sleep. */
const FIRST_TIMEOUT_SECONDS = 1800;
const MIN_KNOWN_GAPS = 2;
/** Messages that are closer than this are one report. A radio sensor, for example, sends each value three times. */
const BURST_SECONDS = 0.3;
/** The longest gap fades by this factor with each report: slowly, for a sensor that reports only a change. */
const FADING = 0.99;
/** Gaps or changes are even if the largest is at most this many times the smallest. */
const EVEN_RATIO = 1.25;
/** So many short and even gaps in a row show a fixed interval. A single longer gap from before is then forgotten. */
const STEADY = { gaps: 10, maxSeconds: 60 };
/**
 * Many sensors report quickly while their value changes, and otherwise send a slow heartbeat. So many even gaps in a row
 * are a heartbeat. The timeout then allows for one that is lost, and that allowance halves in a day without heartbeats.
 */
const HEARTBEAT = { gaps: 3, timeoutGaps: 2.5, halfLifeSeconds: 86_400 };
/** A driven plant moves its reading within this time. A room that warms by 0.5 °C an hour takes half of it. */
const MAX_DRIVING_SECONDS = 7200;
/** So many changes of an even size in a row are the steps of a sensor. */
const MIN_EVEN_CHANGES = 3;
/** Gaps are irregular if the longest is more than twice the shortest plus a second. Jitter or one lost message is less. */
const IRREGULAR = { ratio: 2, seconds: 1 };
/** A second silence within this many reports is taken as the source's habit, and not as an outage. */
const HABIT_REPORTS = 10;

/** Times are milliseconds, and gaps are seconds. */
export interface TimeoutState {
  /** When the wait began: at the last message, or at a start. */
  since: number;
  /** A deploy has made this wait begin again. */
  restarted: boolean;
  reportedAt?: number;
  recentGaps: number[];
  longestGap: number;
  heartbeat: number;
  /** The size of the steps, if the source reports only a change. */
  step?: number;
  /** The last silence that outlasted the timeout, and the reports since then. */
  silence?: { seconds: number; reports: number };
}

/** What an earlier run of the node saved. It was `continued` if only a deploy lies between, so its clock still runs. */
export interface Saved<State> {
  state: State;
  continued: boolean;
}

/** Derives from the spacing of a source's messages how long it may be silent. `now` is monotonic, in milliseconds. */
export class InputTimeout {
  private readonly current: TimeoutState;
  private recentChanges: number[] = [];
  private skipped = 0;

  /** A deploy also restarts the source, so the wait begins again. Further deploys in the same silence do not prolong it. */
  constructor(now: number, saved?: Saved<TimeoutState>) {
    const since = saved?.continued && saved.state.restarted ? saved.state.since : now;
    const { recentGaps = [], longestGap = 0, heartbeat = 0, step, silence } = saved?.state ?? {};
    this.current = { since, restarted: saved?.continued ?? false, recentGaps, longestGap, heartbeat, step, silence };
  }

  get state(): TimeoutState {
    return { ...this.current };
  }

  get since(): number {
    return this.current.since;
  }

  get step(): number | undefined {
    return this.current.step;
  }

  /** The timeout, which is at least `firstSeconds` until the spacing is known. */
  seconds(firstSeconds = FIRST_TIMEOUT_SECONDS): number {
    const min = this.isKnown ? MIN_TIMEOUT_SECONDS : firstSeconds;
    const { longestGap, heartbeat } = this.current;
    return clamp(Math.max(TIMEOUT_GAPS * longestGap, HEARTBEAT.timeoutGaps * heartbeat), min, MAX_TIMEOUT_SECONDS);
  }

  /** The long silences of a plant at rest are no excuse while it is driven. Only a source that is always slow has longer. */
  get secondsWhileDriving(): number {
    const { recentGaps } = this.current;
    const usual = this.isKnown ? HEARTBEAT.timeoutGaps * Math.min(...recentGaps) : Infinity;
    return Math.min(this.seconds(), Math.max(MAX_DRIVING_SECONDS, usual));
  }

  /** `change` is how far the source's value has moved since its last message, if that is known. */
  heard(now: number, change?: number): void {
    const { current } = this;
    [current.since, current.restarted] = [now, false];
    if (current.reportedAt !== undefined) {
      const gap = (now - current.reportedAt) / 1000;
      if (gap < BURST_SECONDS) return;
      // A message that was of no use still took its turn.
      const turn = gap / (1 + this.skipped);
      if (change !== undefined) this.learnStep(turn, change);
      this.learn(turn);
    }
    [current.reportedAt, this.skipped] = [now, 0];
  }

  /** A message has come that is of no use. */
  skip(): void {
    this.skipped++;
  }

  get isKnown(): boolean {
    return this.current.recentGaps.length >= MIN_KNOWN_GAPS;
  }

  /**
   * A periodic source has even gaps and uneven changes. One that reports only a change has the opposite, and it never
   * reports less than its step.
   */
  private learnStep(gap: number, change: number): void {
    const { current } = this;
    const gaps = [...current.recentGaps, gap];
    this.recentChanges = [...this.recentChanges.slice(1 - MIN_EVEN_CHANGES), change];
    const isIrregular = Math.max(...gaps) > IRREGULAR.ratio * Math.min(...gaps) + IRREGULAR.seconds;
    if (EVEN_RATIO * change < (current.step ?? 0)) current.step = undefined;
    else if (change && isIrregular) current.step ??= largestIfEven(this.recentChanges, MIN_EVEN_CHANGES);
  }

  private learn(gap: number): void {
    const { current } = this;
    const { silence } = current;
    const timeout = this.seconds();
    if (this.isKnown && gap > timeout && !current.step) {
      // One outage teaches nothing. After a second, the timeout covers twice the shorter one, and grows tenfold at most.
      const habit = silence && Math.min((2 * Math.min(gap, silence.seconds)) / TIMEOUT_GAPS, timeout);
      current.longestGap = Math.max(current.longestGap, habit ?? 0);
      current.silence = { seconds: gap, reports: 0 };
      return;
    }
    current.silence =
      silence && silence.reports < HABIT_REPORTS ? { ...silence, reports: silence.reports + 1 } : undefined;
    const gaps = (current.recentGaps = [...current.recentGaps.slice(1 - STEADY.gaps), gap]);
    const steady = largestIfEven(gaps, STEADY.gaps) ?? Infinity;
    current.longestGap = steady <= STEADY.maxSeconds ? steady : Math.max(gap, FADING * current.longestGap);
    const faded = current.heartbeat * 0.5 ** (gap / HEARTBEAT.halfLifeSeconds);
    current.heartbeat = Math.max(faded, current.step ? gap : (largestIfEven(gaps, HEARTBEAT.gaps) ?? 0));
  }
}

/** The largest of the last `count` values, if there are so many and they are even. */
function largestIfEven(values: number[], count: number): number | undefined {
  const last = values.slice(-count);
  const largest = Math.max(...last);
  return last.length === count && largest <= EVEN_RATIO * Math.min(...last) ? largest : undefined;
}
