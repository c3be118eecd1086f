/** The three terms of a PID, before their gains, in each unit of time. */
import type { LawInput } from './law';

export interface Terms {
  proportional: number;
  /** What this sample adds to the integral. */
  integrand: number;
  derivative: number;
}

export interface TermsMemory {
  error: number;
  measured: number;
  /** The filtered dy/dt. */
  slope: number;
  firstSetpoint: number;
}

export type TermsOf = (input: LawInput, memory: Partial<TermsMemory>) => Terms;

/** The derivative's filter is this many times faster than the derivative time, as is usual in industrial controllers. */
const FILTER = 8;

/**
 *     e,   e,   e − e₁
 *
 * The thesis's form. Its gains belong to one sampling interval, and a new setpoint kicks the derivative.
 */
export const perSample: TermsOf = ({ error, takingOver }, memory) => {
  const before = takingOver ? error : (memory.error ?? 0);
  memory.error = error;
  return { proportional: error, integrand: error, derivative: error - before };
};

/**
 *     e,   e·Δt,   −dy/dt, through a low-pass filter of time constant kd / (8·kp)
 *
 * The derivative is of the measurement, so a new setpoint does not reach it. The filter bounds what noise adds to the
 * output at 8·kp times the noise, however fast the samples come. With a `setpointWeight` below 1, the proportional
 * term sees only that share of a change of the setpoint, and leaves the rest to the integral.
 */
export function perSecond(setpointWeight = 1): TermsOf {
  return ({ error, measured, setpoint, seconds, afterBreak, gains: { kp, ki, kd } }, memory) => {
    const { measured: before = measured, slope: slopeBefore = 0 } = afterBreak ? {} : memory;
    const { firstSetpoint = setpoint } = memory;
    const filterSeconds = kp ? Math.abs(kd / kp) / FILTER : seconds;
    const span = filterSeconds + seconds;
    const slope = span ? (filterSeconds * slopeBefore + measured - before) / span : slopeBefore;
    Object.assign(memory, { measured, slope, firstSetpoint });
    const withheld = ki ? (1 - setpointWeight) * (setpoint - firstSetpoint) : 0;
    return { proportional: error - withheld, integrand: error * seconds, derivative: -slope };
  };
}
