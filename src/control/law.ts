/** What all controllers have in common. In their formulas r is the setpoint, y the measurement, and u the output. */
import type { Control } from '../messages';
import type { Gap } from './sample-spacing';

export interface Gains {
  kp: number;
  ki: number;
  kd: number;
}

/** The unit of time in `ki` and `kd`. */
export type TimeBase = 'seconds' | 'samples';

/** The input of a law for one sample. In formulas, u₁ is the output one sample earlier, and Δt is `seconds`. */
export interface LawInput extends Control, Gap {
  /** u₁: the last output, within the limits but not rounded. */
  previous: number;
  /** u₁ as it was sent. */
  applied: number;
  min: number;
  max: number;
  gains: Gains;
  /** Something else has set the output until now. The law must continue from u₁ without a jump. */
  takingOver: boolean;
}

/**
 * A control law gives the next output, which the loop then limits and rounds. The law keeps its state in `memory`, a flat
 * record that starts empty. The loop discards changes to that record when it does not use the law's output.
 */
export type Law<Memory = object> = (input: LawInput, memory: Partial<Memory>) => number;

/** Whether the error is within `band` of zero. The default band is 5 % of the setpoint, which suits any unit. */
export function inBand({ error, setpoint }: LawInput, band: number | undefined): boolean {
  return Math.abs(error) < (band ?? 0.05 * Math.abs(setpoint));
}
