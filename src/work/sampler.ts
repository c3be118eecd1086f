import type { CancelTimer, Clock } from './clock';

export interface SamplerListener {
  /** An interval is about to end, so the backlog should be counted. */
  count(): void;
  /** `isShortened` says that the interval has ended before its usual length. */
  sample(seconds: number, isShortened: boolean, now: number): void;
}

/** The count goes out this long before an interval ends, so that the sample need not wait for it. */
const COUNT_LEAD_MS = 20;
/** A shorter interval holds too few calls for a measurement. */
const MIN_INTERVAL_MS = 50;
/** Refusals end an interval at most this often, which lets the calls under the last command finish. */
const REFUSAL_GAP_MS = 250;

/** Says when a sample is due: on a fixed grid, or earlier if a controller asks for that or a call is refused. */
export class Sampler {
  private readonly period: number;
  private since = 0;
  private end = -Infinity;
  private isShortened = false;
  private lastRefusalEnd = -Infinity;
  private timers: CancelTimer[] = [];

  constructor(
    seconds: number,
    private readonly clock: Clock,
    private readonly listener: SamplerListener,
  ) {
    this.period = 1000 * seconds;
  }

  start(): void {
    this.since = this.clock.now();
    this.endAt(this.since + this.period, false);
  }

  stop(): void {
    for (const cancel of this.timers.splice(0)) cancel();
    this.end = -Infinity;
  }

  /** Ends the present interval when it is this long, unless it would end before. */
  shorten(seconds: number): void {
    const end = this.since + Math.max(MIN_INTERVAL_MS, 1000 * seconds);
    if (end < this.end) this.endAt(end, true);
  }

  /** A controller should hear of a refusal soon. */
  refused(now: number): void {
    this.shorten((Math.max(now, this.lastRefusalEnd + REFUSAL_GAP_MS) - this.since) / 1000);
    this.lastRefusalEnd = this.end;
  }

  private endAt(end: number, isShortened: boolean): void {
    const { clock, listener } = this;
    this.stop();
    this.end = end;
    this.isShortened = isShortened;
    const left = Math.max(0, end - clock.now());
    this.timers.push(clock.after(Math.ceil(left), () => this.sample()));
    if (!isShortened) this.timers.push(clock.after(Math.max(left / 2, left - COUNT_LEAD_MS), () => listener.count()));
  }

  private sample(): void {
    const { since, end, isShortened, period } = this;
    const now = this.clock.now();
    // Timers count whole milliseconds, and can fire a fraction of one early.
    if (now < end) return void this.timers.push(this.clock.after(1, () => this.sample()));
    const isOnGrid = !isShortened && now - end < period / 2;
    this.since = now;
    this.endAt((isOnGrid ? end : now) + period, false);
    this.listener.sample((now - since) / 1000, isShortened, now);
  }
}
