/** Estimates the coefficients of one ARMA order, on a series that has been differenced already. */
import { mean } from '../statistics';
import { Kalman } from './kalman';
import { LeastSquares } from './least-squares';
import { differenced, hasVariances, minimise, type Objective } from './minimise';
import { fromPartials, invertible, toPartials } from './polynomial';
import { crossProduct } from './statistics';

export interface Shape {
  p: number;
  q: number;
  /** Whether the differenced series has a mean: the level when d = 0, the drift when d = 1. */
  constant: boolean;
}

export interface Fit {
  ar: Float64Array;
  ma: Float64Array;
  mean: number;
  /** −2 log likelihood, up to a term that is the same for every order. */
  deviance: number;
  /** Whether the estimates have variances. It costs as much as several steps of the fit, so it is asked last. */
  isRegular(): boolean;
}

export class Fitter {
  private readonly centre: number;
  private readonly centred: Float64Array;
  private readonly meanScale: number;

  constructor(readonly values: Float64Array) {
    const centre = (this.centre = mean(values));
    this.centred = values.map((value) => value - centre);
    this.meanScale = meanScaleOf(values);
  }

  /** By conditional least squares: quick, and close to the likelihood on a long series. */
  approximate(shape: Shape): Fit & { start: Float64Array } {
    const objective = new LeastSquares(this.seriesFor(shape), shape.p, shape.q, this.meanScale);
    const zero = new Float64Array(shape.p + shape.q + Number(shape.constant));
    const { point, value, converged } = minimise(objective, zero);
    const isRegular = (): boolean => hasVariances(objective, point);
    return { ...this.describe(shape, point, value), isRegular, start: converged ? point : zero };
  }

  /**
   * By exact maximum likelihood, from `start`. The AR part is searched as the arctanh of its partial autocorrelations
   * (Jones, 1980), which keeps it stationary; a start that is not stationary gives no fit.
   */
  exact(shape: Shape, start = this.approximate(shape).start): Fit | undefined {
    const { p, q } = shape;
    const free = start.slice();
    if (!toPartials(free.subarray(0, p))) return undefined;
    for (let i = 0; i < p; i++) free[i] = Math.atanh(free[i]);
    free.set(invertible(free.subarray(p, p + q)), p);

    const objective = this.likelihood(shape);
    const { point, value } = minimise(objective, free);
    if (!Number.isFinite(value)) return undefined;
    point.set(invertible(point.subarray(p, p + q)), p);
    const fit = this.describe(shape, point, value);
    constrain(point, fit.ar);
    return { ...fit, isRegular: () => hasVariances(objective, point) };
  }

  private likelihood(shape: Shape): Objective {
    const { p, q, constant } = shape;
    const values = this.seriesFor(shape);
    const filter = new Kalman(p, q);
    return differenced((point) => {
      constrain(point, filter.ar);
      for (let j = 0; j < q; j++) filter.ma[j] = point[p + j];
      return likelihoodOf(filter, values, constant ? point[p + q] * this.meanScale : 0);
    });
  }

  private seriesFor({ constant }: Shape): Float64Array {
    return constant ? this.centred : this.values;
  }

  private describe({ p, q, constant }: Shape, point: Float64Array, value: number): Omit<Fit, 'isRegular'> {
    return {
      ar: point.slice(0, p),
      ma: point.slice(p, p + q),
      mean: constant ? this.centre + point[p + q] * this.meanScale : 0,
      deviance: 2 * value * this.values.length,
    };
  }
}

/** Ten standard errors of the mean. In this unit the mean is about as sensitive as the coefficients. */
export function meanScaleOf(values: Float64Array): number {
  const { length } = values;
  return 10 * Math.sqrt(crossProduct(values, mean(values)) / (length * (length - 1)));
}

/** −log likelihood for each value, with the variance of the shocks concentrated out. */
export function likelihoodOf(filter: Kalman, values: Float64Array, level: number): number {
  if (!filter.run(values, level)) return Infinity;
  return 0.5 * (Math.log(filter.squares / values.length) + filter.logVariances / values.length);
}

/** Writes the AR coefficients that the free parameters at the head of `point` stand for. */
function constrain(point: Float64Array, ar: Float64Array): void {
  for (let i = 0; i < ar.length; i++) ar[i] = Math.tanh(point[i]);
  fromPartials(ar);
}
