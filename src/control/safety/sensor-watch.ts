import { brief, briefSeconds } from '../../values';
import { InputTimeout, type Saved, type TimeoutState } from './input-timeout';
import { JumpFilter, type JumpState } from './jump-filter';
import { FULL_POWER } from './stall-watch';

/** So many bad readings in a row are a dead sensor, even before the timeout. A long cable spoils one or two. */
const MAX_BAD_READINGS = 5;
/** A sensor that reports only a change is expected to be silent within so many of its steps from the setpoint. */
const REST_STEPS = 2;
/** There its output is held for at least this long, which is the time that a battery sensor may sleep. */
const MIN_REST_SECONDS = 1800;
/** While the plant gets no power, nothing makes such a sensor report. The weather moves a room within this time. */
const MIN_IDLE_SECONDS = 21_600;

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

/** What the loop does with its plant. `power` is a share of full power. */
export interface Drive {
  setpoint?: number;
  power: number;
  /** The user's timeout, which replaces all that is derived. */
  sensorTimeout?: number;
}

/** Decides which readings are believed, and when the sensor is dead. `now` is monotonic, in milliseconds. */
export class SensorWatch {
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
      this.timeout.heard(now, this.last === undefined ? undefined : Math.abs(Number(reading) - this.last));
      [this.last, this.badReadings] = [Number(reading), 0];
      return true;
    }
    this.timeout.skip();
    if (this.exists) this.badReadings++;
    return false;
  }

  /** When the sensor is dead unless a believable reading comes. */
  deadline(drive: Drive): number {
    return this.badReadings >= MAX_BAD_READINGS ? -Infinity : this.timeout.since + 1000 * this.timeoutSeconds(drive);
  }

  /**
   * A sensor that reports only a change is as silent at rest as a dead one. So before it is given up, the plant is moved
   * towards its safe output during this time, and a live sensor answers.
   */
  probe(drive: Drive): { from: number; to: number } | undefined {
    const { since } = this.timeout;
    const hold = this.holdSeconds(drive);
    return hold === undefined ? undefined : { from: since + 1000 * hold, to: since + 2000 * hold };
  }

  /** Gives the sensor up, and returns what to tell the user. */
  giveUp(drive: Drive): string {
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

  /** How long the last output stays in force, if the sensor reports only a change. */
  private holdSeconds({ setpoint = NaN, sensorTimeout }: Drive): number | undefined {
    const { step } = this.timeout;
    if (!step || sensorTimeout !== undefined) return undefined;
    const isAtRest = Math.abs(setpoint - (this.last ?? NaN)) <= REST_STEPS * step;
    return Math.max(this.timeout.secondsWhileDriving, isAtRest ? MIN_REST_SECONDS : 0);
  }

  private problemOf(value: number, setpoint: number | undefined): string | undefined {
    const { validMin = -Infinity, validMax = Infinity, checkJumps = true } = this.options;
    if (value < validMin || value > validMax) return `${brief(value)} is outside Valid range`;
    return !checkJumps || this.jumps.believes(value, setpoint) ? undefined : `${brief(value)} looks like an error code`;
  }
}
