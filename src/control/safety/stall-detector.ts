import type { Control } from '../../messages';

/** An output is at its limit while its mean is at least this share of full power. Noise moves a PID off the limit briefly. */
export const FULL_POWER = 0.95;
/** Below this share it has clearly left the limit. */
const LOW_POWER = 0.5;
/** In half of the stall time, a working plant covers at least this share of its way to the setpoint. */
const MIN_PROGRESS = 0.01;
/** A stall ends when the reading has covered this share of the way, as it does when the sensor is put back. */
const RECOVERY = 0.5;
/** Each half needs this many readings, so that its mean is steadier than the noise. */
const MIN_READINGS = 3;

export interface StallState {
  /** The sign of the error that the output works against. */
  direction: number;
  /** The present half of the stall time: its length so far, the number of readings, and the sums of readings and power. */
  half: { seconds: number; count: number; measured: number; power: number };
  /** The mean reading of the half before. */
  before?: number;
  /** The mean reading at which the plant has stalled. */
  stalledAt?: number;
}

const NO_READINGS = { seconds: 0, count: 0, measured: 0, power: 0 };

/**
 * Detects that full power no longer moves the reading towards the setpoint, as Klipper's `verify_heater` does. It compares
 * the mean readings in the two halves of the stall time. So it also detects a sensor that has fallen off and is cooling
 * down.
 */
export class StallDetector {
  constructor(
    private readonly stallSeconds: number,
    private current?: StallState,
  ) {}

  get state(): StallState | undefined {
    return this.current;
  }

  get stalled(): boolean {
    return this.current?.stalledAt !== undefined;
  }

  /** `power` is the share of full power that the law asks for, and `seconds` have passed since the reading before. */
  take({ setpoint, measured, error }: Control, power: number, seconds: number): void {
    const { current } = this;
    const direction = Math.sign(error);
    const progress = (from: number, to: number): number => (to - from) / (setpoint - from);
    const hasRecovered = current?.stalledAt !== undefined && progress(current.stalledAt, measured) > RECOVERY;
    if (power < LOW_POWER || !direction || hasRecovered) return this.clear();
    if (current?.direction !== direction) {
      this.current = { direction, half: NO_READINGS };
      return;
    }

    const half = {
      seconds: current.half.seconds + seconds,
      count: current.half.count + 1,
      measured: current.half.measured + measured,
      power: current.half.power + power,
    };
    this.current = { ...current, half };
    if (half.count < MIN_READINGS || half.seconds < this.stallSeconds / 2) return;
    if (half.power / half.count < FULL_POWER) return this.clear();

    const mean = half.measured / half.count;
    const isStuck = current.before !== undefined && progress(current.before, mean) < MIN_PROGRESS;
    const stalledAt = current.stalledAt ?? (isStuck ? mean : undefined);
    this.current = { direction, half: NO_READINGS, before: mean, stalledAt };
  }

  clear(): void {
    this.current = undefined;
  }
}
