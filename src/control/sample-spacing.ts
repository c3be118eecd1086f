/** A silence of more than this many usual gaps, and of more than this many seconds, is an outage of the sensor. */
const OUTAGE = { gaps: 20, seconds: 5 };
/** The usual gap is the longest recent one. It fades by this factor with each sample. */
const FADING = 0.9;
/** Networks reorder a sample or two. More than this many late ones in a row mean that the clock was set back. */
const MAX_LATE_SAMPLES = 2;

export interface Gap {
  /** Since the last sample. An outage counts as one usual gap, since nothing is known of the error during it. */
  seconds: number;
  /** The sample is the first, or the first after an outage or a change of the clock: no slope leads to it. */
  afterBreak: boolean;
}

/** The time between samples, by their own clock. */
export class SampleSpacing {
  private last: number | undefined;
  private usual = 0;
  private late = 0;

  /**
   * The gap before the sample of this `time`, in milliseconds, or `undefined` if a newer one has come before it. A gap of
   * up to `harmless` seconds is never an outage.
   */
  gapAt(time: number, harmless = 0): Gap | undefined {
    const { last, usual } = this;
    if (last !== undefined && time < last && ++this.late <= MAX_LATE_SAMPLES) return undefined;
    this.last = time;
    this.late = 0;
    if (last === undefined || time < last) return { seconds: 0, afterBreak: true };

    const seconds = (time - last) / 1000;
    const longest = usual ? Math.max(OUTAGE.gaps * usual, OUTAGE.seconds, harmless) : Infinity;
    if (seconds <= longest) {
      if (seconds) this.usual = Math.max(seconds, FADING * usual);
      return { seconds, afterBreak: false };
    }
    // The sensor may have slowed down for good. One outage must not make the next look usual, though.
    this.usual = Math.max(OUTAGE.gaps * usual, OUTAGE.seconds);
    return { seconds: usual, afterBreak: true };
  }
}
