import type { Objective } from './minimise';

/** The lags that the inner loops keep in registers. The automatic search never needs more. */
const NEAR = 5;

/**
 * Conditional least squares: ½ log of the mean of e(t)², where e(t) = x(t) − Σ φᵢ x(t − i) − Σ θⱼ e(t − j) from t = p
 * on, and earlier errors count as 0. A point is φ, then θ, then (if present) the mean in units of `meanScale`.
 *
 * The gradient is exact, and takes one backward pass whatever the order: with λ(t) = e(t) − Σ θⱼ λ(t + j), the
 * derivative of ½ Σ e² is −Σ λ(t) x(t − i) for φᵢ and −Σ λ(t) e(t − j) for θⱼ.
 */
export class LeastSquares implements Objective {
  private readonly ar: Float64Array;
  private readonly ma: Float64Array;
  private readonly errors: Float64Array;
  private readonly adjoints: Float64Array;
  /** The point at which `errors` and `squares` hold. */
  private readonly known: Float64Array;
  private squares = NaN;
  private arAtOne = 1;

  constructor(
    private readonly values: Float64Array,
    private readonly p: number,
    private readonly q: number,
    private readonly meanScale: number,
  ) {
    this.ar = new Float64Array(Math.max(p, NEAR));
    this.ma = new Float64Array(Math.max(q, NEAR));
    this.errors = new Float64Array(values.length);
    this.adjoints = new Float64Array(values.length);
    this.known = new Float64Array(p + q + 1).fill(NaN);
  }

  value(point: Float64Array): number {
    const { values, errors, ar, ma, p, q } = this;
    this.known.set(point);
    this.arAtOne = 1;
    for (let i = 0; i < p; i++) this.arAtOne -= ar[i] = point[i];
    for (let j = 0; j < q; j++) ma[j] = point[p + j];
    const level = point.length > p + q ? point[p + q] * this.meanScale * this.arAtOne : 0;
    convolve(ar, values, level, errors);
    for (let t = 0; t < p; t++) errors[t] = 0;
    this.squares = recurse(ma, errors, errors, 1);
    return 0.5 * Math.log(this.squares / (values.length - p));
  }

  gradient(point: Float64Array, slope: Float64Array): void {
    const { values, errors, adjoints, known, p, q } = this;
    if (point.some((value, i) => value !== known[i])) this.value(point);
    recurse(this.ma, errors, adjoints, -1);
    let total = 0;
    let mean = 0;
    if (point.length > p + q) {
      for (let t = p; t < adjoints.length; t++) total += adjoints[t];
      mean = point[p + q] * this.meanScale;
      slope[p + q] = (-total * this.arAtOne * this.meanScale) / this.squares;
    }
    for (let i = 0; i < p; i++) slope[i] = (mean * total - correlate(adjoints, values, i + 1, p)) / this.squares;
    for (let j = 0; j < q; j++) slope[p + j] = -correlate(adjoints, errors, j + 1, p + j + 1) / this.squares;
  }
}

/** out(t) = x(t) − level − Σ cᵢ x(t − i). */
function convolve(c: Float64Array, x: Float64Array, level: number, out: Float64Array): void {
  // prettier-ignore
  const c1 = c[0], c2 = c[1], c3 = c[2], c4 = c[3], c5 = c[4];
  for (let t = 0, x1 = 0, x2 = 0, x3 = 0, x4 = 0, x5 = 0; t < x.length; t++) {
    const x0 = x[t];
    out[t] = x0 - level - c1 * x1 - c2 * x2 - (c3 * x3 + c4 * x4 + c5 * x5);
    x5 = x4;
    x4 = x3;
    x3 = x2;
    x2 = x1;
    x1 = x0;
  }
  for (let i = NEAR; i < c.length; i++) for (let t = i + 1; t < x.length; t++) out[t] -= c[i] * x[t - i - 1];
}

/** y(t) = x(t) − Σ cⱼ y(t − j), with time running forwards (1) or backwards (−1). Gives Σ y². */
function recurse(c: Float64Array, x: Float64Array, y: Float64Array, direction: 1 | -1): number {
  // prettier-ignore
  const c1 = c[0], c2 = c[1], c3 = c[2], c4 = c[3], c5 = c[4];
  let squares = 0;
  let t = direction > 0 ? 0 : x.length - 1;
  for (let done = 0, y1 = 0, y2 = 0, y3 = 0, y4 = 0, y5 = 0; done < x.length; done++, t += direction) {
    let y0 = x[t];
    for (let j = NEAR; j < c.length && j < done; j++) y0 -= c[j] * y[t - direction * (j + 1)];
    y[t] = y0 = y0 - c5 * y5 - c4 * y4 - c3 * y3 - c2 * y2 - c1 * y1;
    squares += y0 * y0;
    y5 = y4;
    y4 = y3;
    y3 = y2;
    y2 = y1;
    y1 = y0;
  }
  return squares;
}

/** Σ a(t) b(t − lag), from t = `from` on. */
function correlate(a: Float64Array, b: Float64Array, lag: number, from: number): number {
  let sum = 0;
  for (let t = from; t < a.length; t++) sum += a[t] * b[t - lag];
  return sum;
}
