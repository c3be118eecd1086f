import { brief, briefSeconds } from '../../values';
import { InputTimeout, type Saved, type TimeoutState } from './input-timeout';
import { JumpFilter, type JumpState } from './jump-filter';
import { FULL_POWER } from './stall-detector';

/** After this many invalid readings in a row, the sensor has failed, even before the timeout. A long cable spoils one or two. */
const MAX_BAD_READINGS = 5;
/** A sensor that reports only on change is expected to be silent within this many of its steps from the setpoint. */
const REST_STEPS = 2;
/** Near the setpoint, the output is kept for at least this long. A battery sensor may sleep for this time. */
const MIN_REST_SECONDS = 1800;
/** The timeout of such a sensor while the plant gets no power. The weather changes a room's temperature within this time. */
const MIN_IDLE_SECONDS = 21_600;

export interface SensorOptions {
  validMin?: number;
  validMax?: number;
  /** With false, every jump is valid. */
  checkJumps?: boolean;
}

export interface SensorState {
  /** The sensor has sent a number. Before that, a message without a number is a mistake in the flow and not a failed sensor. */
  exists: boolean;
  timeout: TimeoutState;
  jumps: JumpState;
}

/** What the loop does with its plant. `power` is a share of full power. */
export interface Drive {
  setpoint?: number;
  power: number;
  /** The user's timeout, which replaces the automatic one. */
  sensorTimeout?: number;
}

/** Decides which readings are valid, and when the sensor has failed. `now` is monotonic, in milliseconds. */
export class SensorMonitor {
  private readonly timeout: InputTimeout;
  private jumps: JumpFilter;
  private exists: boolean;
  private badReadings = 0;
  private last: number | undefined;
  private lastProblem: string | undefined;

  constructor(
    private readonly options: SensorOptions,
    now: number,
    saved?: Saved<SensorState>,
  ) {
    this.exists = saved?.state.exists ?? false;
    this.timeout = new InputTimeout(now, saved?.state.exists ? { ...saved, state: saved.state.timeout } : undefined);
    this.jumps = new JumpFilter(saved?.state.jumps);
    this.last = saved?.state.jumps.seen?.last;
  }

  get state(): SensorState {
    return { exists: this.exists, timeout: this.timeout.state, jumps: this.jumps.state };
  }

  /** The spacing of the readings is not known yet. */
  get isLearning(): boolean {
    return !this.timeout.isKnown;
  }

  /** Why the last reading was invalid. It is absent if the reading was valid. */
  get problem(): string | undefined {
    return this.lastProblem;
  }

  /** Returns whether the reading is valid. If the message had no number, `reading` is a text that gives the reason. */
  take(reading: number | string, setpoint: number | undefined, now: number): boolean {
    this.lastProblem = typeof reading === 'string' ? reading : this.problemOf(reading, setpoint);
    if (!this.exists && typeof reading === 'number') {
      this.exists = true;
      this.timeout.recordMessage(now);
    }
    if (this.lastProblem === undefined) {
      this.timeout.recordMessage(now, this.last === undefined ? undefined : Math.abs(Number(reading) - this.last));
      [this.last, this.badReadings] = [Number(reading), 0];
      return true;
    }
    this.timeout.skip();
    if (this.exists) this.badReadings++;
    return false;
  }

  /** When the sensor counts as failed, unless a valid reading comes first. */
  deadline(drive: Drive): number {
    return this.badReadings >= MAX_BAD_READINGS ? -Infinity : this.timeout.since + 1000 * this.timeoutSeconds(drive);
  }

  /**
   * A sensor that reports only on change is silent at rest, and so is a broken sensor. To tell them apart, the output
   * moves towards the safe output during the returned time. A working sensor reports the change that follows.
   */
  probe(drive: Drive): { from: number; to: number } | undefined {
    const { since } = this.timeout;
    const hold = this.holdSeconds(drive);
    return hold === undefined ? undefined : { from: since + 1000 * hold, to: since + 2000 * hold };
  }

  /** Marks the sensor as failed, and returns the text for the user. */
  markFailed(drive: Drive): string {
    this.jumps.interrupt();
    return `check the sensor: ${this.lastProblem ?? `no sample for ${briefSeconds(this.timeoutSeconds(drive))}`}`;
  }

  /** Whatever the sensor reads next is taken as its first value. */
  forgetValues(): void {
    this.jumps = new JumpFilter();
  }

  private timeoutSeconds(drive: Drive): number {
    const { timeout } = this;
    if (drive.sensorTimeout !== undefined || !this.exists) return drive.sensorTimeout ?? Infinity;
    const hold = this.holdSeconds(drive);
    // The output is held, then lowered, and then the sensor has as long again to answer.
    if (hold !== undefined) return drive.power ? 3 * hold : Math.max(timeout.seconds(), MIN_IDLE_SECONDS);
    return drive.power >= FULL_POWER ? timeout.secondsWhileDriving : timeout.seconds();
  }

  /** How long the last output is kept, if the sensor reports only on change. */
  private holdSeconds({ setpoint = NaN, sensorTimeout }: Drive): number | undefined {
    const { step } = this.timeout;
    if (!step || sensorTimeout !== undefined) return undefined;
    const isAtRest = Math.abs(setpoint - (this.last ?? NaN)) <= REST_STEPS * step;
    return Math.max(this.timeout.secondsWhileDriving, isAtRest ? MIN_REST_SECONDS : 0);
  }

  private problemOf(value: number, setpoint: number | undefined): string | undefined {
    const { validMin = -Infinity, validMax = Infinity, checkJumps = true } = this.options;
    if (value < validMin || value > validMax) return `${brief(value)} is outside Valid range`;
    return !checkJumps || this.jumps.accepts(value, setpoint) ? undefined : `${brief(value)} looks like an error code`;
  }
}
