import { clamp } from '../values';
import { inBand, type Law } from './law';

interface Positional {
  /** The output at rest: where the loop began, moved by each retuning. */
  bias: number;
  /** Σ ki·e rather than Σ e, so that a new ki does not rescale the past. */
  integral: number;
  error: number;
  kp: number;
}

/**
 *     u = bias + weight(e) × (kp·e + Σ ki·e + kd·(e − e₁))
 *
 * With anti-windup the integral grows only until the output reaches a limit, so the output leaves the limit as soon as
 * the error turns. A new kp would step the output by its change × e₁; the bias takes that up.
 */
function positional(antiWindup: boolean, weight: (error: number) => number): Law<Positional> {
  return ({ error, previous, min, max, gains: { kp, ki, kd } }, memory) => {
    const { integral = 0, error: error1 = 0, kp: kp1 = kp } = memory;
    const bias = (memory.bias ?? previous) + weight(error1) * (kp1 - kp) * error1;
    const scale = weight(error);
    const base = bias + scale * (kp * error + integral + kd * (error - error1));
    const growth = ki * error;
    const kept =
      antiWindup && growth ? clamp(growth, Math.min(0, min - base) / scale, Math.max(0, max - base) / scale) : growth;
    Object.assign(memory, { bias, integral: integral + kept, error, kp });
    return base + scale * growth;
  };
}

/**
 *     u = kp·e + ki·Σe + kd·(e − e₁)
 *
 * The integral removes a lasting error. The gains suit one slope of the plant: where it is steeper the loop rings.
 */
export function pid(antiWindup: boolean): Law<Positional> {
  return positional(antiWindup, () => 1);
}

/**
 *     u = u₁ if |e| < band, and nothing is remembered; else as PID
 *
 * It stops hunting between two whole numbers, at the price of a lasting error as wide as the band.
 */
export function pidDeadzone(antiWindup: boolean, band?: number): Law<Positional> {
  const outside = pid(antiWindup);
  return (step, memory) => (inBand(step, band) ? step.previous : outside(step, memory));
}

/**
 *     u = |e| × PID
 *
 * Gentle near the setpoint and hard far from it. With a PID's gains and errors in the thousands it acts like On/Off.
 */
export function pidErrorSquare(antiWindup: boolean): Law<Positional> {
  return positional(antiWindup, Math.abs);
}

/**
 *     u = u₁ + kp·(e − e₁) + ki·e + kd·(e − 2e₁ + e₂)
 *
 * The change of a PID's output. It has no sum to wind up or rescale, but what a limit cuts off a step is lost for good.
 */
export const pidIncremental: Law<{ error1: number; error2: number }> = ({ error, previous, gains }, memory) => {
  const { error1 = 0, error2 = 0 } = memory;
  Object.assign(memory, { error1: error, error2: error1 });
  return previous + gains.kp * (error - error1) + gains.ki * error + gains.kd * (error - 2 * error1 + error2);
};
