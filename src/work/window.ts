/** AMQP gives the prefetch count 16 bits. */
export const MAX_WINDOW = 65_535;
/** The read-ahead is kept below this size, which leaves room on a Raspberry Pi. */
export const MAX_READ_AHEAD_BYTES = 128 * 2 ** 20;
/** The first probe of an outage is chosen among this many deliveries. The number doubles with each probe. */
const FIRST_PROBE_CHOICE = 32;
/** The read-ahead shrinks only to the most that was needed over this many ticks, since each change costs a round trip. */
const TICKS_TO_SHRINK = 4;

export interface Holdings {
  /** Jobs that cannot go into the flow now, although a slot may be free. */
  blocked: number;
  /** Those of them that wait for a retry or a quota, or behind a job that does. */
  stuck: number;
  /** The probes so far, in an outage that may be a run of bad messages. */
  probes: number;
  meanBytes: number;
}

/**
 * How many deliveries to take beyond the prefetch. A job that cannot move takes no slot from others, and nothing else is
 * read ahead. The number is a power of two, so that it seldom changes.
 */
export class ReadAhead {
  private current = 0;
  private peak = 0;
  private ticks = 0;

  /** `ceiling` is how far to look for other work past jobs that are not stuck. */
  constructor(private readonly ceiling: number) {}

  get count(): number {
    return this.current;
  }

  grow({ blocked, stuck, probes, meanBytes }: Holdings): void {
    const choice = probes ? FIRST_PROBE_CHOICE * 2 ** (probes - 1) : 0;
    const needed = Math.min(Math.max(blocked, choice), stuck + this.ceiling);
    const fitting = 2 ** Math.floor(Math.log2(Math.max(1, MAX_READ_AHEAD_BYTES / meanBytes)));
    this.peak = Math.max(this.peak, needed && Math.min(2 ** Math.ceil(Math.log2(needed)), fitting));
    this.current = Math.max(this.current, this.peak);
  }

  tick(): void {
    if (++this.ticks % TICKS_TO_SHRINK) return;
    this.current = this.peak;
    this.peak = 0;
  }
}
