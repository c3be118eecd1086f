import { clamp } from '../../values';

/** The timeout is this many times the longest recent gap, so several lost messages in a row do not cause it. */
const TIMEOUT_GAPS = 10;
/** A network needs about this long to come back. */
const MIN_TIMEOUT_SECONDS = 30;
const MAX_TIMEOUT_SECONDS = 86_400;
/** The timeout until two gaps are known. A battery sensor may sleep for this long. */
const FIRST_TIMEOUT_SECONDS = 1800;
const MIN_KNOWN_GAPS = 2;
/** Messages that are closer than this are one report. A radio sensor, for example, sends each value three times. */
const BURST_SECONDS = 0.3;
/** The longest gap is multiplied by this factor at each report. It shrinks slowly, to suit sensors with irregular gaps. */
const FADING = 0.99;
/** Gaps or changes are even if the largest is at most this many times the smallest. */
const EVEN_RATIO = 1.25;
/** This many short and even gaps in a row show a fixed interval. An earlier, longer gap is then forgotten. */
const STEADY = { gaps: 10, maxSeconds: 60 };
/**
 * Many sensors report quickly while their value changes, and otherwise send a slow heartbeat. `gaps` even gaps in a row
 * are a heartbeat. The timeout then allows for one lost heartbeat. The remembered heartbeat halves in each day without
 * one.
 */
const HEARTBEAT = { gaps: 3, timeoutGaps: 2.5, halfLifeSeconds: 86_400 };
/** At full power, the reading of a plant changes within this time. A room that warms by 0.5 °C an hour needs half of it. */
const MAX_DRIVING_SECONDS = 7200;
/** This many changes of the same size in a row show that a sensor reports in fixed steps. */
const MIN_EVEN_CHANGES = 3;
/** Gaps are irregular if the longest is more than twice the shortest plus a second. Jitter or one lost message is less. */
const IRREGULAR = { ratio: 2, seconds: 1 };
/** If a second long silence comes within this many reports, such silences are normal for the source and are not outages. */
const REPEAT_WITHIN_REPORTS = 10;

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

/** What an earlier run of the node saved. `continued` is true after a deploy, when the saved times are still valid. */
export interface Saved<State> {
  state: State;
  continued: boolean;
}

/** Learns from the gaps between a source's messages how long it may be silent. `now` is monotonic, in milliseconds. */
export class InputTimeout {
  private readonly current: TimeoutState;
  private recentChanges: number[] = [];
  private skipped = 0;

  /** A deploy also restarts the source, so the wait begins again. This happens only once in each silence. */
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

  /**
   * The timeout at full power. The long gaps of a plant at rest do not count, so only a source that is always slow gets
   * longer.
   */
  get secondsWhileDriving(): number {
    const { recentGaps } = this.current;
    const usual = this.isKnown ? HEARTBEAT.timeoutGaps * Math.min(...recentGaps) : Infinity;
    return Math.min(this.seconds(), Math.max(MAX_DRIVING_SECONDS, usual));
  }

  /** `change` is how far the source's value has moved since its last message, if that is known. */
  recordMessage(now: number, change?: number): void {
    const { current } = this;
    [current.since, current.restarted] = [now, false];
    if (current.reportedAt !== undefined) {
      const gap = (now - current.reportedAt) / 1000;
      if (gap < BURST_SECONDS) return;
      // Invalid messages also show the interval, so the gap is divided among them.
      const interval = gap / (1 + this.skipped);
      if (change !== undefined) this.learnStep(interval, change);
      this.learn(interval);
    }
    [current.reportedAt, this.skipped] = [now, 0];
  }

  /** Counts an invalid message. */
  skip(): void {
    this.skipped++;
  }

  get isKnown(): boolean {
    return this.current.recentGaps.length >= MIN_KNOWN_GAPS;
  }

  /**
   * Detects a source that reports only on change. Such a source has uneven gaps and even changes, and never reports a
   * change that is smaller than its step. A periodic source has even gaps and uneven changes.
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
      // One outage is ignored. After a second, the timeout becomes twice the shorter outage, but grows at most tenfold.
      const usualGap = silence && Math.min((2 * Math.min(gap, silence.seconds)) / TIMEOUT_GAPS, timeout);
      current.longestGap = Math.max(current.longestGap, usualGap ?? 0);
      current.silence = { seconds: gap, reports: 0 };
      return;
    }
    current.silence =
      silence && silence.reports < REPEAT_WITHIN_REPORTS ? { ...silence, reports: silence.reports + 1 } : undefined;
    const gaps = (current.recentGaps = [...current.recentGaps.slice(1 - STEADY.gaps), gap]);
    const steady = largestIfEven(gaps, STEADY.gaps) ?? Infinity;
    current.longestGap = steady <= STEADY.maxSeconds ? steady : Math.max(gap, FADING * current.longestGap);
    const faded = current.heartbeat * 0.5 ** (gap / HEARTBEAT.halfLifeSeconds);
    current.heartbeat = Math.max(faded, current.step ? gap : (largestIfEven(gaps, HEARTBEAT.gaps) ?? 0));
  }
}

/** Returns the largest of the last `count` values, if there are that many and they are even. */
function largestIfEven(values: number[], count: number): number | undefined {
  const last = values.slice(-count);
  const largest = Math.max(...last);
  return last.length === count && largest <= EVEN_RATIO * Math.min(...last) ? largest : undefined;
}
