/** Fills the gaps in a series, which are NaN. */

/**
 * A copy with each gap bridged by a straight line, and the first or last value held across a gap at either end. With a
 * `period`, a gap takes the shape of the cycle before it, and the line bridges only the difference from that cycle.
 */
export function fillGaps(values: Float64Array, period = 0): Float64Array {
  const filled = values.slice();
  const lag = Math.round(period);
  for (let from = 0; from < values.length; from++) {
    if (!Number.isNaN(values[from])) continue;
    let to = from;
    while (to < values.length && Number.isNaN(values[to])) to++;

    const before = filled[from - 1] ?? values[to];
    for (let t = from; t <= to && t < values.length; t++) {
      filled[t] = lag && from > lag ? filled[t - 1] + filled[t - lag] - filled[t - lag - 1] : before;
    }
    const miss = to < values.length ? values[to] - filled[to] : 0;
    for (let t = from; t < to; t++) filled[t] += (miss * (t - from + 1)) / (to - from + 1);
    if (to < values.length) filled[to] = values[to];
    from = to;
  }
  return filled;
}
