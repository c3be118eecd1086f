import { brief, briefSeconds } from '../../values';
import { InputTimeout, type Saved, type TimeoutState } from './input-timeout';
import { JumpFilter, type JumpState } from './jump-filter';

/** So many bad readings in a row are a dead sensor, even before the timeout. A long cable spoils one or two. */
const MAX_BAD_READINGS = 5;
/** So many changes of the same size in a row are the steps of the sensor. */
const MIN_EQUAL_STEPS = 4;

export interface SensorOptions {
  validMin?: number;
  validMax?: number;
  /** False believes every jump. */
  checkJumps?: boolean;
}

export interface SensorState {
  /** A number has come. Until then, a message without one is a mistake in the flow and no sign of a sensor. */
  exists: boolean;
  timeout: TimeoutState;
  jumps: JumpState;
}

/** Decides which readings are believed, and when the sensor is dead. `now` is monotonic, in milliseconds. */
export class SensorWatch {
  private readonly timeout: InputTimeout;
  private jumps: JumpFilter;
  private exists: boolean;
  private badReadings = 0;
  private steps = { value: NaN, size: NaN, count: 0 };
  private lastProblem: string | undefined;

  constructor(
    private readonly options: SensorOptions,
    now: number,
    saved?: Saved<SensorState>,
  ) {
    this.exists = saved?.state.exists ?? false;
    this.timeout = new InputTimeout(now, saved?.state.exists ? { ...saved, state: saved.state.timeout } : undefined);
    this.jumps = new JumpFilter(saved?.state.jumps);
  }

  get state(): SensorState {
    return { exists: this.exists, timeout: this.timeout.state, jumps: this.jumps.state };
  }

  /** The spacing of the readings is not known yet. */
  get isLearning(): boolean {
    return !this.timeout.isKnown;
  }

  get timeoutAtFullPower(): number | undefined {
    return this.exists ? this.timeout.secondsAtFullPower : undefined;
  }

  /** Why the last reading was not believed, if it was not. */
  get problem(): string | undefined {
    return this.lastProblem;
  }

  /** Whether the reading is believed. Text in place of a number says why the message held none. */
  take(reading: number | string, setpoint: number | undefined, now: number): boolean {
    this.lastProblem = typeof reading === 'string' ? reading : this.problemOf(reading, setpoint);
    if (!this.exists && typeof reading === 'number') {
      this.exists = true;
      this.timeout.heard(now);
    }
    if (this.lastProblem === undefined) {
      this.timeout.heard(now, this.countSteps(Number(reading)) >= MIN_EQUAL_STEPS);
      this.badReadings = 0;
      return true;
    }
    this.timeout.skip();
    if (this.exists) this.badReadings++;
    return false;
  }

  /** When the sensor is dead unless a believable reading comes. `seconds` is the user's timeout, if there is one. */
  deadline(seconds: number | undefined): number {
    if (this.badReadings >= MAX_BAD_READINGS) return -Infinity;
    if (seconds === undefined && !this.exists) return Infinity;
    return this.timeout.since + 1000 * (seconds ?? this.timeout.seconds());
  }

  /** Gives the sensor up, and returns what to tell the user. */
  giveUp(seconds: number | undefined): string {
    this.jumps.interrupt();
    return `check the sensor: ${this.lastProblem ?? `no sample for ${briefSeconds(seconds ?? this.timeout.seconds())}`}`;
  }

  /** Whatever the sensor reads next is taken as its first value. */
  forgetValues(): void {
    this.jumps = new JumpFilter();
  }

  private countSteps(value: number): number {
    // The rounding drops the error of the subtraction: 20.2 − 20.1 is not exactly 0.1.
    const size = Math.round(1e6 * Math.abs(value - this.steps.value));
    this.steps = { value, size, count: size && size === this.steps.size ? this.steps.count + 1 : 1 };
    return this.steps.count;
  }

  private problemOf(value: number, setpoint: number | undefined): string | undefined {
    const { validMin = -Infinity, validMax = Infinity, checkJumps = true } = this.options;
    if (value < validMin || value > validMax) return `${brief(value)} is outside Valid range`;
    return !checkJumps || this.jumps.believes(value, setpoint) ? undefined : `${brief(value)} looks like an error code`;
  }
}
