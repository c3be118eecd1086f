/** The four PIDs. P, ΔI and D are the terms of `pid-terms.ts`. */
import { clamp } from '../values';
import { inBand, type Law } from './law';
import { perSample, type TermsMemory, type TermsOf } from './pid-terms';

interface Positional extends TermsMemory {
  /** The output at which the loop began. */
  bias: number;
  /** An offset that cancels the jump at a takeover or at new gains. This is known as bumpless transfer. */
  transfer: number;
  /** Σ ki·ΔI rather than Σ ΔI, so that a new ki does not rescale the past. */
  integral: number;
  /** The last sample's weight(e) × P, and its kp. */
  weighted: number;
  kp: number;
}

/** Without an integral, a transfer would cause a lasting error. So it is then multiplied by this factor at each sample. */
const TRANSFER_FADING = 0.9;

/**
 *     u = bias + transfer + weight(e) × (kp·P + Σ ki·ΔI + kd·D)
 *
 * With anti-windup, the integral grows only until the output reaches a limit. So the output leaves the limit as soon as
 * the error changes sign. A new kp would make the output jump by Δkp × P₁, and a takeover by kp·P. The transfer cancels
 * that jump.
 */
function positional(antiWindup: boolean, termsOf: TermsOf, weight: (error: number) => number): Law<Positional> {
  return (input, memory) => {
    const { error, previous, min, max, takingOver, afterBreak, gains } = input;
    const { kp, ki, kd } = gains;
    const { integral = 0, weighted = 0, kp: kp1 = kp } = memory;
    const { proportional, integrand, derivative } = termsOf(input, memory);
    const scale = weight(error);
    const terms = scale * (kp * proportional + integral + kd * derivative);

    let { bias = previous, transfer = 0 } = memory;
    if (!ki) transfer *= TRANSFER_FADING;
    const retuning = (kp1 - kp) * weighted;
    if (takingOver) transfer = -terms;
    // In the thesis's form, the offset for new gains is permanent. In seconds, a P₁ from before an outage is too old to use.
    else if (termsOf === perSample) bias += retuning;
    else if (!afterBreak) transfer += retuning;

    const base = bias + transfer + terms;
    const growth = takingOver ? 0 : ki * integrand;
    const kept =
      antiWindup && growth ? clamp(growth, Math.min(0, min - base) / scale, Math.max(0, max - base) / scale) : growth;
    Object.assign(memory, { bias, transfer, integral: integral + kept, weighted: scale * proportional, kp });
    return base + scale * growth;
  };
}

/**
 *     u = kp·P + Σ ki·ΔI + kd·D
 *
 * The integral removes a lasting error. The gains suit one slope of the plant. Where the plant is steeper, the loop
 * oscillates.
 */
export function pid(antiWindup: boolean, termsOf = perSample): Law<Positional> {
  return positional(antiWindup, termsOf, () => 1);
}

/**
 *     u = u₁ if |e| < band, and the integral does not change; else as PID
 *
 * The output does not alternate between two whole numbers, but an error as large as the band can remain.
 */
export function pidDeadzone(antiWindup: boolean, band?: number, termsOf = perSample): Law<Positional> {
  const outside = pid(antiWindup, termsOf);
  return (input, memory) => {
    if (!inBand(input, band)) return outside(input, memory);
    // The thesis's form remembers nothing here. A slope in seconds needs every sample.
    if (termsOf !== perSample) termsOf(input, memory);
    return input.previous;
  };
}

/**
 *     u = |e| × PID
 *
 * It reacts weakly near the setpoint and strongly far from it. With a PID's gains and large errors, it acts like On/Off.
 */
export function pidErrorSquare(antiWindup: boolean, termsOf = perSample): Law<Positional> {
  return positional(antiWindup, termsOf, Math.abs);
}

/**
 *     u = u₁ + kp·(P − P₁) + ki·ΔI + kd·(D − D₁)
 *
 * This is the change of a PID's output. It has no sum, so it has no windup. The part of a step that exceeds a limit is
 * lost.
 */
export function pidIncremental(termsOf = perSample): Law<TermsMemory & { proportional: number; derivative: number }> {
  return (input, memory) => {
    const { previous, takingOver, gains } = input;
    const { proportional: proportional1 = 0, derivative: derivative1 = 0 } = memory;
    const { proportional, integrand, derivative } = termsOf(input, memory);
    Object.assign(memory, { proportional, derivative });
    if (takingOver) return previous;
    return (
      previous +
      gains.kp * (proportional - proportional1) +
      gains.ki * integrand +
      gains.kd * (derivative - derivative1)
    );
  };
}
