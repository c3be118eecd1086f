/** Predictors that regress each change on the values a few samples and a few cycles back. */
import { mean } from '../statistics';
import { PENALTY, type Predictor } from './predictor';
import type { Track } from './track';

/** A fit takes at most this many of the series' changes, and at least this many for each coefficient. */
const MAX_ROWS = 700;
const ROWS_PER_COEFFICIENT = 8;
/** Added to the diagonal, as a share of it. It only keeps a series that repeats exactly from being singular. */
const RIDGE = 1e-7;
/** A window is sampled at no more lags than this. */
const WINDOW_LAGS = 12;

/** A regressor is the mean of the values at these lags. */
type Term = number[];

export function autoregressions(track: Track, periods: number[]): Predictor[] {
  const [short, long] = periods;
  const choices: Term[][] = [[[2], [3], [4], window(4, 4), window(8, 12)]];
  if (short) {
    const cycles = (period: number, ...counts: number[]): Term[] =>
      [0, 1].map((shift) => counts.map((count) => Math.round(count * period) + shift));
    const lately = (share: number): Term[] => [0, short].map((back) => window(back, share * short));
    const base = [[2], [Math.round(short) - 1], ...cycles(short, 1), ...cycles(short, 2)];
    choices.push([...base, ...cycles(short, 3, 4, 5, 6), ...lately(1 / 4), ...lately(1)]);
    // A smooth series is predicted better from its values around this phase in each of the last cycles.
    const around = [1, 2, 3].flatMap((count) => [-1, 0, 1, 2].map((shift) => [Math.round(count * short) + shift]));
    choices.push([[2], [3], ...around, ...lately(1), window(2 * short, 2 * short), window(4 * short, 3 * short)]);
    if (long) choices.push([...base, ...cycles(long, 1), ...cycles(long + short, 1)]);
  }
  return choices.flatMap((terms) => autoregression(track, terms) ?? []);
}

/** The lags of `width` values that end `back` values before the latest. */
function window(back: number, width: number): Term {
  const count = Math.min(WINDOW_LAGS, Math.ceil(width));
  return Array.from({ length: count }, (_, at) => Math.round(back) + 1 + Math.floor((at * width) / count));
}

/** x(t) − x(t − 1) = Σ c (term − x(t − 1)). The form has no constant, so any level suits it. */
function autoregression(track: Track, terms: Term[]): Predictor | undefined {
  const longest = Math.max(...terms.flat());
  const rows = Math.min(MAX_ROWS, track.length - longest);
  if (rows < ROWS_PER_COEFFICIENT * terms.length) return undefined;
  const fitted = fitRobustly(track, terms, longest, rows);
  const lags = Int32Array.from(terms.flat());
  const coefficients = Float64Array.from(terms.flatMap((term, at) => term.map(() => fitted[at] / term.length)));
  return {
    variants: 1,
    needs: longest,
    lookback: longest,
    penalty: PENALTY.autoregression,
    predict({ values }, origin, [row]) {
      for (let step = 0, previous = values[origin - 1]; step < row.length; step++) {
        let change = 0;
        for (let at = 0; at < lags.length; at++) {
          const back = step - lags[at];
          change += coefficients[at] * ((back < 0 ? values[origin + back] : row[back]) - previous);
        }
        row[step] = previous += change;
      }
    },
  };
}

/** Least squares, and once more with Huber's weights, so that an odd day does not set the coefficients. */
function fitRobustly({ values, length }: Track, terms: Term[], longest: number, rows: number): Float64Array {
  const size = terms.length;
  // An odd stride does not fall in step with the usual cycles.
  const stride = Math.max(1, (Math.floor((length - longest) / rows) - 1) | 1);
  const table = new Float64Array(rows * (size + 1));
  for (let row = 0, cell = 0; row < rows; row++) {
    const t = length - 1 - row * stride;
    for (const term of terms) {
      for (let at = 0; at < term.length; at++) table[cell] += values[t - term[at]] - values[t - 1];
      table[cell++] /= term.length;
    }
    table[cell++] = values[t] - values[t - 1];
  }

  const first = leastSquares(table, size, new Float64Array(rows).fill(1));
  const misses = new Float64Array(rows).map((_, row) => {
    let miss = table[row * (size + 1) + size];
    for (let at = 0; at < size; at++) miss -= first[at] * table[row * (size + 1) + at];
    return Math.abs(miss);
  });
  const usual = mean(misses);
  return leastSquares(
    table,
    size,
    misses.map((miss) => (miss > usual ? usual / miss : 1)),
  );
}

/** Each row of `table` is `size` regressors and then the target. Solves the normal equations by elimination. */
function leastSquares(table: Float64Array, size: number, weights: Float64Array): Float64Array {
  const width = size + 1;
  const normal = new Float64Array(size * width);
  for (let row = 0, start = 0; row < weights.length; row++, start += width) {
    for (let i = 0; i < size; i++) {
      const weighted = weights[row] * table[start + i];
      for (let j = i; j < width; j++) normal[i * width + j] += weighted * table[start + j];
    }
  }

  for (let i = 0; i < size; i++) normal[i * width + i] = normal[i * width + i] * (1 + RIDGE) || 1;
  for (let i = 0; i < size; i++) {
    for (let below = i + 1; below < size; below++) {
      const factor = normal[i * width + below] / normal[i * width + i];
      for (let j = below; j < width; j++) normal[below * width + j] -= factor * normal[i * width + j];
    }
  }

  const solution = new Float64Array(size);
  for (let i = size - 1; i >= 0; i--) {
    let rest = normal[i * width + size];
    for (let j = i + 1; j < size; j++) rest -= normal[i * width + j] * solution[j];
    solution[i] = rest / normal[i * width + i];
  }
  return solution;
}
