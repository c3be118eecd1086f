/** A silence of more than this many usual gaps, and of more than this many seconds, is an outage of the sensor. */
const OUTAGE = { gaps: 20, seconds: 5 };
/** The usual gap is the longest recent one. It fades by this factor with each sample. */
const FADING = 0.9;

/** The time between samples. An outage counts as one usual gap, since nothing is known of the error during it. */
export class SampleSpacing {
  private last: number | undefined;
  private usual = 0;

  /** Seconds since the last sample. `time` is in milliseconds; one that goes back starts the count afresh. */
  secondsAt(time: number): number {
    const { usual } = this;
    const seconds = Math.max(0, time - (this.last ?? time)) / 1000;
    this.last = time;
    this.usual = Math.max(seconds, FADING * usual);
    return usual && seconds > Math.max(OUTAGE.gaps * usual, OUTAGE.seconds) ? usual : seconds;
  }
}
