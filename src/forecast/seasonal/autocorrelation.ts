import { mean } from '../statistics';

/** The autocovariance at each lag up to `longestLag`, as a share of the variance, by the Wiener-Khinchin theorem. */
export function autocorrelation(values: Float64Array, longestLag: number): Float64Array {
  const size = 2 ** Math.ceil(Math.log2(values.length + longestLag + 1));
  const real = new Float64Array(size);
  const imaginary = new Float64Array(size);
  const centre = mean(values);
  for (let t = 0; t < values.length; t++) real[t] = values[t] - centre;

  fourierTransform(real, imaginary);
  for (let k = 0; k < size; k++) real[k] = real[k] * real[k] + imaginary[k] * imaginary[k];
  // The power spectrum is real and even, so the forward transform is also its inverse.
  fourierTransform(real, imaginary.fill(0));

  const variance = real[0] || 1;
  return real.subarray(0, longestLag + 1).map((covariance) => covariance / variance);
}

/** Cooley and Tukey's radix-2 transform, in place. */
function fourierTransform(real: Float64Array, imaginary: Float64Array): void {
  const size = real.length;
  for (let index = 1, reversed = 0; index < size; index++) {
    let bit = size >> 1;
    for (; reversed & bit; bit >>= 1) reversed ^= bit;
    reversed ^= bit;
    if (index >= reversed) continue;
    swap(real, index, reversed);
    swap(imaginary, index, reversed);
  }

  for (let half = 1; half < size; half *= 2) {
    const turnReal = Math.cos(Math.PI / half);
    const turnImaginary = -Math.sin(Math.PI / half);
    for (let start = 0; start < size; start += 2 * half) {
      for (let even = start, cos = 1, sin = 0; even < start + half; even++) {
        const odd = even + half;
        const oddReal = real[odd] * cos - imaginary[odd] * sin;
        const oddImaginary = real[odd] * sin + imaginary[odd] * cos;
        real[odd] = real[even] - oddReal;
        imaginary[odd] = imaginary[even] - oddImaginary;
        real[even] += oddReal;
        imaginary[even] += oddImaginary;

        const turned = cos * turnReal - sin * turnImaginary;
        sin = cos * turnImaginary + sin * turnReal;
        cos = turned;
      }
    }
  }
}

function swap(values: Float64Array, one: number, other: number): void {
  const kept = values[one];
  values[one] = values[other];
  values[other] = kept;
}
