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
 * This is the thesis's form. Its gains suit one sampling interval only, and a new setpoint causes a derivative kick.
 */
export const perSample: TermsOf = ({ error, takingOver }, memory) => {
  const before = takingOver ? error : (memory.error ?? 0);
  memory.error = error;
  return { proportional: error, integrand: error, derivative: error - before };
};

/**
 *     e,   e·Δt,   −dy/dt, through a low-pass filter of time constant kd / (8·kp)
 *
 * The derivative uses the measurement, so a new setpoint does not affect it. The filter limits the noise in the output to
 * 8·kp times the noise of the measurement, at any sample rate. With a `setpointWeight` below 1, the proportional term gets
 * only that share of a change of the setpoint. The integral does the rest.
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
