/** A gap is an outage of the sensor if it is longer than `gaps` usual gaps and longer than `seconds`. */
const OUTAGE = { gaps: 20, seconds: 5 };
/** The usual gap is the longest recent one. It fades by this factor with each sample. */
const FADING = 0.9;
/** Networks reorder a sample or two. More than this many late ones in a row mean that the clock was set back. */
const MAX_LATE_SAMPLES = 2;

export interface Gap {
  /** The time since the last sample. An outage counts as one usual gap, because the error during the outage is unknown. */
  seconds: number;
  /** This is the first sample, or the first after an outage or a change of the clock. So no slope can be calculated. */
  afterBreak: boolean;
}

/** The time between samples, by their own clock. */
export class SampleSpacing {
  private last: number | undefined;
  private usual = 0;
  private late = 0;

  /**
   * Returns the gap before a sample, or `undefined` if a newer sample has already come. `time` is in milliseconds. A gap
   * of up to `harmless` seconds is never an outage.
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
    // The sensor may have become slower permanently. But one outage must not make the next outage look normal.
    this.usual = Math.max(OUTAGE.gaps * usual, OUTAGE.seconds);
    return { seconds: usual, afterBreak: true };
  }
}
