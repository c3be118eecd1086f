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
  /** The earlier stages that settled, and the seconds that they took. */
  before: { settled: number; seconds: number };
}

/** Scores a controller's run in constant memory. The variance is Welford's, which loses no digits to a large mean. */
export class ControlScore {
  /** All that is saved of a score. After a restart it continues from these totals, and begins a new stage. */
  readonly totals = {
    count: 0,
    squaredErrors: 0,
    mean: 0,
    squaredSpread: 0,
    overshoot: 0,
    stages: 0,
    settled: 0,
    settlingSeconds: 0,
    /** Runs with the same sum had the same setpoints. */
    setpoints: 0,
  };
  private stage: Stage | undefined;

  /** `band`: how near the setpoint counts as settled, in percent of it. */
  constructor(private readonly band = 10) {}

  add(timestamp: number, setpoint: number, measured: number): void {
    const { totals } = this;
    const error = setpoint - measured;
    const fromMean = measured - totals.mean;
    totals.setpoints += setpoint;
    totals.squaredErrors += error * error;
    totals.mean += fromMean / ++totals.count;
    totals.squaredSpread += fromMean * (measured - totals.mean);

    if (this.stage?.setpoint !== setpoint) {
      const direction = setpoint >= (this.stage?.setpoint ?? measured) ? 1 : -1;
      const before = { settled: totals.settled, seconds: totals.settlingSeconds };
      this.stage = { setpoint, began: timestamp, direction, before };
      totals.stages++;
    }
    const { stage } = this;
    const size = Math.abs(setpoint);
    if (size > 0) totals.overshoot = Math.max(totals.overshoot, (-100 * error * stage.direction) / size);

    if (100 * Math.abs(error) > this.band * size) stage.entered = undefined;
    else stage.entered ??= (timestamp - stage.began) / 1000;
    totals.settled = stage.before.settled + (stage.entered === undefined ? 0 : 1);
    totals.settlingSeconds = stage.before.seconds + (stage.entered ?? 0);
  }

  result(): ControlResult {
    const { count, squaredErrors, squaredSpread, overshoot, stages, settled, settlingSeconds } = this.totals;
    return {
      rmse: Math.sqrt(squaredErrors / count),
      deviation: count > 1 ? Math.sqrt(squaredSpread / (count - 1)) : null,
      overshoot,
      settling: settled ? settlingSeconds / settled : null,
      unsettled: stages - settled,
    };
  }
}
