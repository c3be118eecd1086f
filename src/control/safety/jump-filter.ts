import { median } from '../../forecast/statistics';

/** A jump is this many times the median of the recent changes. Normal noise does that once in a thousand readings. */
const JUMP_CHANGES = 5;
const RECENT_CHANGES = 9;
/** A jump is also more than this, in the sensor's unit. The first step of a coarse sensor, such as 0 to 1, is then none. */
const MIN_JUMP = 5;
/** A value is far out if it lies beyond all that was seen by this many times the largest magnitude seen. */
const FAR_MAGNITUDES = 2;
/** A sensor that has changed at so many readings in a row is not expected to stand still. */
const LIVELY_READINGS = 5;
/** A DS18B20 gives −127 for a loose wire and 85 after a loss of power. Fahrenheit makes −196.6 and 185 of them. */
const ERROR_CODES = [-127, 85, -196.6, 185];

export interface JumpState {
  /** The last value that is trusted, and the range of all such values. */
  seen?: { last: number; min: number; max: number };
  /** The sizes of the recent changes. */
  changes: number[];
  /** Readings in a row that differed from the one before. */
  changedInRow: number;
  /** Where the sensor has jumped to, until it moves on or returns. */
  suspect?: number;
}

/**
 * Finds readings that jump far beyond anything seen and then stay fixed, as those of a broken sensor do. A real step
 * moves on from where it lands, so it costs one reading at most.
 *
 *     a jump to an error code, to 0, past 0 or far out    is not believed until the reading moves on from there
 *     another jump out of the range, by a lively sensor   is believed, but repeats of exactly that value are not
 */
export class JumpFilter {
  private readonly current: JumpState;

  constructor(saved?: JumpState) {
    this.current = { changes: [], ...saved, changedInRow: 0 };
  }

  get state(): JumpState {
    return { ...this.current };
  }

  /** The way to the setpoint counts as seen, because the controller itself sends the reading there. */
  believes(value: number, setpoint = value): boolean {
    const { current } = this;
    const { seen, suspect } = current;
    if (value === suspect) return false;
    const isCode = ERROR_CODES.includes(value);
    if (!seen) return isCode ? this.doubt(value, false) : this.trust(value);

    const jump = Math.abs(value - seen.last);
    if (jump <= MIN_JUMP || jump <= JUMP_CHANGES * median(current.changes)) return this.trust(value, jump);
    if (isCode) return this.doubt(value, false);

    const [min, max] = [Math.min(seen.min, setpoint), Math.max(seen.max, setpoint)];
    const beyond = Math.max(min - value, value - max);
    if (beyond > 0 && value === 0) return this.doubt(value, false);
    if (suspect !== undefined && Math.abs(value - suspect) < jump / 2) return this.trust(value);
    const isPastZero = beyond > MIN_JUMP && (min > 0 ? value < 0 : max < 0 && value > 0);
    if (isPastZero || beyond > FAR_MAGNITUDES * Math.max(-min, max)) return this.doubt(value, false);
    if (beyond > 0 && current.changedInRow >= LIVELY_READINGS) return this.doubt(value, true);
    return this.trust(value, jump);
  }

  /** The plant has gone its own way for a while, and may have come to rest anywhere. */
  interrupt(): void {
    this.current.changedInRow = 0;
  }

  private doubt(value: number, believedOnce: boolean): boolean {
    this.current.suspect = value;
    return believedOnce;
  }

  private trust(value: number, change = 0): true {
    const { current } = this;
    const { min = value, max = value } = current.seen ?? {};
    current.seen = { last: value, min: Math.min(min, value), max: Math.max(max, value) };
    current.suspect = undefined;
    current.changedInRow = change ? current.changedInRow + 1 : 0;
    if (change) current.changes = [...current.changes.slice(1 - RECENT_CHANGES), change];
    return true;
  }
}
