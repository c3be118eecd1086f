/**
 * Weights that are learned as outcomes arrive, by ridge regression towards a prior:
 *
 *     (Σ x·xᵀ + λI) w = Σ x·y + λ·prior
 *
 * Each outcome moves the weights by one Gauss-Seidel sweep, which keeps up because the sums change slowly.
 */
import * as v from 'valibot';
import { numbers, zeros } from '../schema';

/** λ: how many horizons of outcomes the prior weights count as. Chosen by cost. */
const RIDGE = 16;

export interface Regression {
  prior: number[];
  weights: number[];
  products: number[];
  targets: number[];
}

export function regressionSchema(size: number): v.GenericSchema<Regression> {
  const vector = numbers(size);
  return v.object({ prior: vector, weights: vector, products: numbers(size ** 2), targets: vector });
}

export function newRegression(prior: number[]): Regression {
  return { prior, weights: [...prior], products: zeros(prior.length ** 2), targets: zeros(prior.length) };
}

export function apply({ weights }: Regression, inputs: number[]): number {
  return inputs.reduce((sum, input, i) => sum + input * weights[i], 0);
}

/** `kept` is the share of all earlier outcomes that still counts. */
export function learn(model: Regression, inputs: number[], outcome: number, weight: number, kept: number): void {
  const { prior, weights, products, targets } = model;
  const size = inputs.length;
  for (let i = 0; i < size; i++) {
    targets[i] = kept * targets[i] + weight * inputs[i] * outcome;
    let rest = targets[i] + RIDGE * prior[i];
    for (let j = 0; j < size; j++) {
      products[i * size + j] = kept * products[i * size + j] + weight * inputs[i] * inputs[j];
      if (j !== i) rest -= products[i * size + j] * weights[j];
    }
    weights[i] = rest / (products[i * size + i] + RIDGE);
  }
}
