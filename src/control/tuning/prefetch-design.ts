/** Calculates gains from an experiment. Loading mathjs takes half a second, so nodes run this module in a thread. */
import { abs, complex, lusolve, mean, multiply, polynomialRoot, transpose, type Complex } from 'mathjs';
import type { Gains } from '../law';
import type { PrefetchStep } from './prefetch-experiment';
import { gainsByRootLocus, gainsByRule, type PidForm, type TuningMethod } from './rules';

export interface PrefetchDesign {
  method: TuningMethod;
  form: PidForm;
  gains: Gains;
  /** The mean rate at each prefetch, from 1 up. */
  rates: number[];
  /** The rate gained from prefetch 1 to 2, and at the steepest step. */
  gain: number;
  steepest: number;
  /** The poles of the closed loop at the steepest step. The loop is stable if all of them are inside the unit circle. */
  poles: { re: number; im: number }[];
  largestPole: number;
  stable: boolean;
}

export function designForPrefetch(steps: PrefetchStep[], method: TuningMethod, form: PidForm): PrefetchDesign {
  const rates = steps.map((step) => mean(step.rates));
  const slopes = rates.slice(1).map((rate, index) => rate - rates[index]);
  const [gain, steepest] = [slopes[0], Math.max(...slopes)];
  const gains = method === 'root-locus' ? gainsByRootLocus(form, ...fitModel(rates)) : gainsByRule(method, form, gain);
  if (!Object.values(gains).every(Number.isFinite))
    throw new Error('no model fits this staircase: choose another method');
  const poles = polesOf(gains, steepest);
  const largestPole = Math.max(...poles.map((pole) => Number(abs(pole))));
  const stable = largestPole < 1 - 1e-9;
  return {
    method,
    form,
    gains,
    rates,
    gain,
    steepest,
    poles: poles.map(({ re, im }) => ({ re, im })),
    largestPole,
    stable,
  };
}

/** Least squares for y(k + 1) = a·y(k) + b·u(k), centred as in the thesis: u without its last row, y without its first. */
function fitModel(rates: number[]): [a: number, b: number] {
  const [meanRate, meanPrefetch] = [mean(rates.slice(1)), rates.length / 2];
  const inputs = rates.slice(0, -1).map((rate, index) => [rate - meanRate, index + 1 - meanPrefetch]);
  const outputs = rates.slice(1).map((rate) => [rate - meanRate]);
  const normal = multiply(transpose(inputs), inputs);
  // On a straight staircase, y(k) and u(k) are collinear, and the plant is a plain gain.
  if (normal[0][1] ** 2 > 0.9999 * normal[0][0] * normal[1][1]) return [0, normal[0][1] / normal[1][1]];
  const [[a], [b]] = lusolve(normal, multiply(transpose(inputs), outputs)) as number[][];
  return [a, b];
}

/** The poles for the plant y(k + 1) = K·u(k). Without an integral, the factor z − 1 cancels. */
export function polesOf({ kp, ki, kd }: Gains, K: number): Complex[] {
  const roots = ki
    ? polynomialRoot(K * kd, -K * (kp + 2 * kd), K * (kp + ki + kd) - 1, 1)
    : polynomialRoot(-K * kd, K * (kp + kd), 1);
  return roots.map((root) => complex(root));
}
