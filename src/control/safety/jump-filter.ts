import { median } from '../../forecast/statistics';

/** A jump is this many times the median of the recent changes. Normal noise does that once in a thousand readings. */
const JUMP_CHANGES = 5;
const RECENT_CHANGES = 9;
/** A jump is also larger than this, in the sensor's unit. So the first step of a coarse sensor, such as 0 to 1, is not a jump. */
const MIN_JUMP = 5;
/** A value is far out if it is outside the range so far by this many times the largest absolute value so far. */
const FAR_MAGNITUDES = 2;
/** A sensor that has changed at this many readings in a row is noisy, and is not expected to repeat a value. */
const NOISY_READINGS = 5;
/** A DS18B20 gives −127 for a loose wire and 85 after a loss of power. Fahrenheit makes −196.6 and 185 of them. */
const ERROR_CODES = [-127, 85, -196.6, 185];

export interface JumpState {
  /** The last valid value, and the range of all valid values. */
  seen?: { last: number; min: number; max: number };
  /** The sizes of the recent changes. */
  changes: number[];
  /** Readings in a row that differed from the one before. */
  changedInRow: number;
  /** The value to which the sensor has jumped. It is kept until the sensor reports another value. */
  suspect?: number;
}

/**
 * Finds readings that jump far outside the range so far and then stay fixed, as those of a broken sensor do. After a real
 * step the value keeps moving, so at most one reading is lost.
 *
 *     a jump to an error code, to 0, past 0 or far out    is invalid, until the reading changes again
 *     another jump out of the range, by a noisy sensor    is valid, but repeats of exactly that value are invalid
 */
export class JumpFilter {
  private readonly current: JumpState;

  constructor(saved?: JumpState) {
    this.current = { changes: [], ...saved, changedInRow: 0 };
  }

  get state(): JumpState {
    return { ...this.current };
  }

  /** Whether the value is valid. The range so far is extended to the setpoint, because the controller moves the reading there. */
  accepts(value: number, setpoint = value): boolean {
    const { current } = this;
    const { seen, suspect } = current;
    if (value === suspect) return false;
    const isCode = ERROR_CODES.includes(value);
    if (!seen) return isCode ? this.markSuspect(value, false) : this.markValid(value);

    const jump = Math.abs(value - seen.last);
    if (jump <= MIN_JUMP || jump <= JUMP_CHANGES * median(current.changes)) return this.markValid(value, jump);
    if (isCode) return this.markSuspect(value, false);

    const [min, max] = [Math.min(seen.min, setpoint), Math.max(seen.max, setpoint)];
    const beyond = Math.max(min - value, value - max);
    if (beyond > 0 && value === 0) return this.markSuspect(value, false);
    if (suspect !== undefined && Math.abs(value - suspect) < jump / 2) return this.markValid(value);
    const isPastZero = beyond > MIN_JUMP && (min > 0 ? value < 0 : max < 0 && value > 0);
    if (isPastZero || beyond > FAR_MAGNITUDES * Math.max(-min, max)) return this.markSuspect(value, false);
    if (beyond > 0 && current.changedInRow >= NOISY_READINGS) return this.markSuspect(value, true);
    return this.markValid(value, jump);
  }

  /** The plant has not been controlled for a while, so its reading may now be steady at any value. */
  interrupt(): void {
    this.current.changedInRow = 0;
  }

  private markSuspect(value: number, isValidOnce: boolean): boolean {
    this.current.suspect = value;
    return isValidOnce;
  }

  private markValid(value: number, change = 0): true {
    const { current } = this;
    const { min = value, max = value } = current.seen ?? {};
    current.seen = { last: value, min: Math.min(min, value), max: Math.max(max, value) };
    current.suspect = undefined;
    current.changedInRow = change ? current.changedInRow + 1 : 0;
    if (change) current.changes = [...current.changes.slice(1 - RECENT_CHANGES), change];
    return true;
  }
}
