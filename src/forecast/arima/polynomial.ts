/** Lag polynomials. An AR part is 1 − φ₁z − … − φₚzᵖ, and an MA part is 1 + θ₁z + … + θ_qz^q. */

/** Turns partial autocorrelations into AR coefficients, in place (Durbin-Levinson). All within ±1 means stationary. */
export function fromPartials(values: Float64Array): void {
  for (let k = 1; k < values.length; k++) reflect(values, k, -values[k], 1);
}

/** The reverse, in place. It stops and gives `false` if the polynomial has a root on or inside the unit circle. */
export function toPartials(values: Float64Array): boolean {
  for (let k = values.length - 1; k >= 0; k--) {
    const partial = values[k];
    if (!(Math.abs(partial) < 1)) return false;
    reflect(values, k, partial, 1 / (1 - partial * partial));
  }
  return true;
}

/** One Levinson step: adds to the first `count` values their own reverse times `weight`, and scales the sum. */
export function reflect(values: Float64Array, count: number, weight: number, scale: number): void {
  for (let i = 0, j = count - 1; i <= j; i++, j--) {
    const low = values[i];
    const high = values[j];
    values[i] = (low + weight * high) * scale;
    values[j] = (high + weight * low) * scale;
  }
}

/** Whether every root of both parts lies outside `radius`: the Schur-Cohn test, on z scaled by it. */
export function rootsBeyond(radius: number, ar: Float64Array, ma: Float64Array): boolean {
  const scaled = (sign: number) => (value: number, i: number) => sign * value * radius ** (i + 1);
  return toPartials(ar.map(scaled(1))) && toPartials(ma.map(scaled(-1)));
}

/**
 * The MA part with the same autocorrelations and no root inside the unit circle: each such root is replaced by its
 * mirror image. The likelihood cannot tell the two apart, but only this one lets past errors be recovered from the data.
 */
export function invertible(ma: Float64Array): Float64Array {
  if (toPartials(ma.map((value) => -value))) return ma;
  let product: Complex[] = [[1, 0]];
  for (const root of reciprocalRoots(ma)) {
    const inside = Math.hypot(...root) > 1 ? over([1, 0], root) : root;
    const shifted: Complex[] = [[0, 0], ...product];
    product = shifted.map((lower, i) => minus(product[i] ?? [0, 0], times(inside, lower)));
  }
  return ma.map((_, i) => product[i + 1][0]);
}

type Complex = [real: number, imaginary: number];

const minus = ([a, b]: Complex, [c, d]: Complex): Complex => [a - c, b - d];
const times = ([a, b]: Complex, [c, d]: Complex): Complex => [a * c - b * d, a * d + b * c];
const over = (top: Complex, [c, d]: Complex): Complex => times(top, [c / (c * c + d * d), -d / (c * c + d * d)]);

/** The roots of z^q + θ₁z^(q−1) + … + θ_q, by the Durand-Kerner iteration. */
function reciprocalRoots(ma: Float64Array): Complex[] {
  const roots = Array.from(ma, (_, i): Complex => [Math.cos(0.4 + 2.4 * i), Math.sin(0.4 + 2.4 * i)]);
  for (let round = 0, moved = 1; round < 200 && moved > 1e-12; round++) {
    moved = 0;
    for (const [i, root] of roots.entries()) {
      let step: Complex = [1, 0];
      for (const value of ma) step = minus(times(step, root), [-value, 0]);
      for (const other of roots) if (other !== root) step = over(step, minus(root, other));
      roots[i] = minus(root, step);
      moved += Math.abs(step[0]) + Math.abs(step[1]);
    }
  }
  return roots;
}
