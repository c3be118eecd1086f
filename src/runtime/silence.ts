/** A source is silent after this many of its longest recent gaps, and no sooner than a network takes to come back. */
const SILENT = { gaps: 10, seconds: 60 };
/** The gaps are known after this many samples. Until then a source has the seconds that a battery sensor may sleep. */
const UNKNOWN = { samples: 8, seconds: 1800 };
/** The longest gap fades by this factor with each sample: slowly, for sensors that report only a change. */
const FADING = 0.99;

/** Keeps the wait within what a timer can hold. */
const DAY_SECONDS = 86_400;

/** Tells when a source of samples has fallen silent, and for how many seconds. */
export class SilenceWatch {
  private timer: NodeJS.Timeout | undefined;
  private last: number | undefined;
  private longest = 0;
  private samples = 0;

  /** A silence of `mostSeconds` always counts. */
  constructor(
    private readonly silent: (seconds: number) => void,
    private readonly mostSeconds = Infinity,
  ) {}

  heard(): void {
    const now = performance.now();
    this.longest = Math.max((now - (this.last ?? now)) / 1000, FADING * this.longest);
    this.last = now;

    const least = ++this.samples < UNKNOWN.samples ? UNKNOWN.seconds : SILENT.seconds;
    const seconds = Math.min(Math.max(SILENT.gaps * this.longest, least), this.mostSeconds, DAY_SECONDS);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.stop();
      this.silent(seconds);
    }, 1000 * seconds);
  }

  /** Watches again from the next sample. */
  stop(): void {
    clearTimeout(this.timer);
    this.last = undefined;
  }
}
