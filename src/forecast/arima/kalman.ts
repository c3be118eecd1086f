import { reflect, toPartials } from './polynomial';

/** Once the gain changes by less than this, it is left alone. */
const SETTLED = 1e-7;

/**
 * The exact Kalman filter of a stationary ARMA process whose shocks have variance 1. It uses the Chandrasekhar
 * recursions (Morf, Sidhu and Kailath, 1974), which carry the rank-one change of the state's covariance in place of
 * the matrix: a step costs O(r) for r = max(p, q), not O(r²).
 *
 * The owner writes `ar` and `ma`, then calls `run`. Nothing is allocated after construction.
 */
export class Kalman {
  readonly ar: Float64Array;
  readonly ma: Float64Array;
  /** Predictions of the next r values. */
  readonly state: Float64Array;
  /** Covariances of the next prediction error with the r values that follow it. */
  readonly gain: Float64Array;
  /** The variance of the next prediction error. */
  variance = 1;
  /** Over the last run: Σ error² / variance, and Σ log variance. */
  squares = 0;
  logVariances = 0;

  private readonly change: Float64Array;
  private readonly partials: Float64Array;
  private readonly covariances: Float64Array;

  constructor(p: number, q: number) {
    const size = Math.max(p, q, 1);
    this.ar = new Float64Array(p);
    this.ma = new Float64Array(q);
    this.state = new Float64Array(size);
    this.gain = new Float64Array(size);
    this.change = new Float64Array(size);
    this.partials = new Float64Array(p);
    this.covariances = new Float64Array(size + q + 1);
  }

  /** Filters `values` − `mean` from the start. Gives `false` if `ar` is not stationary. */
  run(values: Float64Array, mean: number): boolean {
    if (!this.start()) return false;
    const { state, gain, change, ar } = this;
    const last = state.length - 1;
    let { variance } = this;
    let squares = 0;
    let logs = 0;
    let product = 1;
    let t = 0;
    for (let unsettled = 1; t < values.length && unsettled > SETTLED; t++) {
      const error = values[t] - mean - state[0];
      const residual = error / variance;
      const turn = change[0] / variance;
      squares += error * residual;
      // One logarithm for many steps: it would cost as much as the rest of the loop.
      if ((product *= variance) > 1e100) {
        logs += Math.log(product);
        product = 1;
      }
      variance -= change[0] * turn;
      let nextState = 0;
      let nextChange = 0;
      for (let j = 0; j < ar.length; j++) {
        nextState += ar[j] * state[last - j];
        nextChange += ar[j] * change[last - j];
      }
      unsettled = 0;
      for (let i = last; i >= 0; i--) {
        const oldState = state[i];
        const oldChange = change[i];
        const oldGain = gain[i];
        state[i] = nextState + oldGain * residual;
        gain[i] = oldGain - nextChange * turn;
        unsettled += Math.abs((change[i] = nextChange - oldGain * turn));
        nextState = oldState;
        nextChange = oldChange;
      }
    }
    this.variance = variance;
    this.logVariances = logs + Math.log(product) + (values.length - t) * Math.log(variance);
    this.squares = squares + this.runSettled(values, mean, t);
    return true;
  }

  /** Takes one step with no observation, for what it does to `gain` and `variance`. */
  skip(): void {
    const { gain, change, variance } = this;
    const turn = change[0] / variance;
    this.variance -= change[0] * turn;
    const shifted = this.extend(change, change.length + 1).subarray(1);
    for (let i = 0; i < gain.length; i++) {
      change[i] = shifted[i] - gain[i] * turn;
      gain[i] -= shifted[i] * turn;
    }
  }

  /** `state` or `gain`, continued by the AR recursion to at least `length` values. */
  extend(vector: Float64Array, length: number): Float64Array {
    const extended = new Float64Array(Math.max(length, vector.length));
    extended.set(vector);
    for (let i = vector.length; i < length; i++) {
      for (let j = 0; j < this.ar.length; j++) extended[i] += this.ar[j] * extended[i - 1 - j];
    }
    return extended;
  }

  private runSettled(values: Float64Array, mean: number, from: number): number {
    const { state, gain, ar } = this;
    const last = state.length - 1;
    const precision = 1 / this.variance;
    let squares = 0;
    for (let t = from; t < values.length; t++) {
      const error = values[t] - mean - state[0];
      const residual = error * precision;
      squares += error * residual;
      let next = 0;
      for (let j = 0; j < ar.length; j++) next += ar[j] * state[last - j];
      for (let i = 0; i < last; i++) state[i] = state[i + 1] + gain[i] * residual;
      state[last] = next + gain[last] * residual;
    }
    return squares;
  }

  /** With no data yet, the variance is γ(0), and the gain and its change are γ(1)…γ(r). */
  private start(): boolean {
    const { ar, ma, partials, covariances, state, gain, change } = this;
    for (let j = 0; j < ar.length; j++) partials[j] = ar[j];
    if (!toPartials(partials)) return false;

    // The AR part's autocovariances, by Levinson's recursion run forwards.
    let unexplained = 1;
    for (let j = 0; j < ar.length; j++) unexplained /= 1 - partials[j] * partials[j];
    covariances[0] = unexplained;
    for (let k = 0; k < covariances.length - 1; k++) {
      let sum = 0;
      for (let j = 0; j < k && j < ar.length; j++) sum += partials[j] * covariances[k - j];
      if (k < ar.length) {
        sum += partials[k] * unexplained;
        unexplained *= 1 - partials[k] * partials[k];
        reflect(partials, k, -partials[k], 1);
      }
      covariances[k + 1] = sum;
    }

    // Those of the whole process: the above, convolved with the MA part's.
    this.variance = 0;
    for (let i = 0; i < gain.length; i++) state[i] = gain[i] = 0;
    for (let lag = 0; lag <= ma.length; lag++) {
      let weight = lag ? ma[lag - 1] : 1;
      for (let j = lag; j < ma.length; j++) weight += ma[j] * ma[j - lag];
      if (!lag) weight /= 2;
      this.variance += 2 * weight * covariances[lag];
      for (let i = 0; i < gain.length; i++) {
        change[i] = gain[i] += weight * (covariances[i + 1 + lag] + covariances[Math.abs(i + 1 - lag)]);
      }
    }
    return true;
  }
}
