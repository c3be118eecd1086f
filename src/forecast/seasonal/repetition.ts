/** Measures how well a series repeats itself with a given period. */
import type { Track } from './track';

/** A cycle is cut into this many bins: few to see through noise, many to see sharp edges. */
const BIN_COUNTS = [8, 32, 128, Infinity];
/**
 * Each of these is enough evidence of a cycle. Noise and random walks pass on about 1 % of series. A high correlation
 * needs a lower score, because a square wave scores only the square root of its number of edges.
 */
const EVIDENCE = [
  { score: 4.5, correlation: 0, bins: 0 },
  { score: 3.3, correlation: 0.65, bins: 48 },
  { score: 1.9, correlation: 0.9, bins: 20 },
];
/** A day or a week needs less evidence, because it is one guess and not the best of hundreds. */
const EVIDENCE_IF_EXPECTED = [
  ...EVIDENCE,
  { score: 3.6, correlation: 0, bins: 0 },
  { score: 2.4, correlation: 0.55, bins: 24 },
];

/** A mismatch is measured at this many of the latest points, which span ten cycles or more. More only take longer. */
const MAX_COMPARISONS = 1000;

export interface Repetition {
  period: number;
  /** A t statistic; 0 unless it is significant. */
  score: number;
  /** The correlation of each cycle with those before it, at the bin count that suits the series best. */
  correlation: number;
}

/**
 * Correlates the changes from bin to bin with the mean change at the same phase of earlier cycles. It uses changes,
 * because the levels of any drifting series correlate. The score is Σ p / √Σ p² over the products p. So a few jumps that
 * line up by chance give a low score, however large they are.
 */
export function repetitionOf(track: Track, period: number, expected: boolean): Repetition {
  const evidence = expected ? EVIDENCE_IF_EXPECTED : EVIDENCE;
  const best = { period, score: 0, correlation: 0 };
  for (const bins of new Set(BIN_COUNTS.map((count) => Math.min(count, Math.floor(period))))) {
    const changes = binnedChanges(track, period, bins);
    const totals = changes.slice(0, bins);
    let [products, squaredProducts, ownSquares, earlierSquares] = [0, 0, 0, 0];
    for (let at = bins, phase = 0, cycles = 1; at < changes.length; at++) {
      const earlier = totals[phase] / cycles;
      const product = earlier * changes[at];
      products += product;
      squaredProducts += product * product;
      ownSquares += changes[at] * changes[at];
      earlierSquares += earlier * earlier;
      totals[phase] += changes[at];
      if (++phase < bins) continue;
      phase = 0;
      cycles++;
    }
    if (!(products > 0)) continue;

    const score = products / Math.sqrt(squaredProducts);
    const correlation = products / Math.sqrt(ownSquares * earlierSquares);
    const compared = changes.length - bins;
    if (!evidence.some((lowest) => score > lowest.score && correlation > lowest.correlation && compared >= lowest.bins))
      continue;
    best.score = Math.max(best.score, score);
    best.correlation = Math.max(best.correlation, correlation);
  }
  return best;
}

/** The change from each bin to the next, less the mean change over the cycle round it, which is the trend's. */
function binnedChanges(track: Track, period: number, bins: number): Float64Array {
  const width = period / bins;
  const levels = new Float64Array(Math.floor(track.length / width + 1e-9));
  for (let bin = 0, from = 0; bin < levels.length; bin++) {
    const to = Math.round((bin + 1) * width);
    levels[bin] = track.mean(from, to);
    from = to;
  }

  const changes = new Float64Array(Math.max(0, levels.length - 1));
  if (changes.length <= bins) return changes;
  for (let bin = 0; bin < changes.length; bin++) {
    const from = Math.max(0, Math.min(bin - (bins >> 1), changes.length - bins));
    changes[bin] = levels[bin + 1] - levels[bin] - (levels[from + bins] - levels[from]) / bins;
  }
  return changes;
}

/** The variance of x(t) − x(t − lag), over means of `width` values. It is 0 at an exact period, whatever the trend. */
export function mismatchAt(track: Track, lag: number, width: number): number {
  let [sum, squares, count] = [0, 0, 0];
  for (let to = track.length; to - width - lag >= 0 && count < MAX_COMPARISONS; to -= Math.ceil(width / 4)) {
    const difference = track.mean(to - width, to) - track.mean(to - width - lag, to - lag);
    sum += difference;
    squares += difference * difference;
    count++;
  }
  return count > 1 ? Math.max(0, squares / count - (sum / count) ** 2) : Infinity;
}
