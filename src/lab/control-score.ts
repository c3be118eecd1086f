/** A figure is `null` when the samples cannot tell it. */
export interface ControlResult {
  /** Root mean square of setpoint − measured. */
  rmse: number;
  /** Sample standard deviation of the measured value. */
  deviation: number | null;
  /** The furthest that the value went past a setpoint, seen from where it came, in percent of that setpoint. */
  overshoot: number;
  /** Mean seconds from a new setpoint until the value stays within the band, over the setpoints where it does. */
  settling: number | null;
  /** Setpoints that ended with the value outside the band. */
  unsettled: number;
}

/** The time under one setpoint. */
interface Stage {
  setpoint: number;
  began: number;
  /** 1 when the setpoint is approached from below, −1 from above. */
  direction: number;
  /** Seconds into the stage at which the value last entered the band; absent while it is outside. */
  entered?: number;
}

/** Scores a controller's run in constant memory. The variance is Welford's, which loses no digits to a large mean. */
export class ControlScore {
  private count = 0;
  private squaredErrors = 0;
  private mean = 0;
  private squaredSpread = 0;
  private overshoot = 0;
  private stage: Stage | undefined;
  private stages = 0;
  /** Of the stages that have ended. */
  private settled = { count: 0, seconds: 0 };

  /** `band`: how near the setpoint counts as settled, in percent of it. */
  constructor(private readonly band = 10) {}

  add(timestamp: number, setpoint: number, measured: number): void {
    const error = setpoint - measured;
    const fromMean = measured - this.mean;
    this.squaredErrors += error * error;
    this.mean += fromMean / ++this.count;
    this.squaredSpread += fromMean * (measured - this.mean);

    if (this.stage?.setpoint !== setpoint) {
      const from = this.stage?.setpoint ?? measured;
      this.settled = this.settledSoFar();
      this.stage = { setpoint, began: timestamp, direction: setpoint >= from ? 1 : -1 };
      this.stages++;
    }
    const { stage } = this;
    const size = Math.abs(setpoint);
    if (size > 0) this.overshoot = Math.max(this.overshoot, (-100 * error * stage.direction) / size);
    if (100 * Math.abs(error) > this.band * size) stage.entered = undefined;
    else stage.entered ??= (timestamp - stage.began) / 1000;
  }

  result(): ControlResult {
    const { count, seconds } = this.settledSoFar();
    return {
      rmse: Math.sqrt(this.squaredErrors / this.count),
      deviation: this.count > 1 ? Math.sqrt(this.squaredSpread / (this.count - 1)) : null,
      overshoot: this.overshoot,
      settling: count ? seconds / count : null,
      unsettled: this.stages - count,
    };
  }

  private settledSoFar(): { count: number; seconds: number } {
    const { count, seconds } = this.settled;
    const entered = this.stage?.entered;
    return entered === undefined ? this.settled : { count: count + 1, seconds: seconds + entered };
  }
}
