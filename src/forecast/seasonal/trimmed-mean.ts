/** The share of the weight that is left out at each end. On M4 Hourly, anything from 0.2 to 0.4 does as well. */
const TRIM = 0.25;

/** The weighted mean of the middle values. One very wrong member cannot move it far. */
export class TrimmedMean {
  private readonly values: Float64Array;
  private readonly weights: Float64Array;
  /** The members by ascending value. They rank much the same from one step to the next, so sorting is quick. */
  private readonly order: Uint16Array;

  constructor(count: number) {
    this.values = new Float64Array(count);
    this.weights = new Float64Array(count);
    this.order = new Uint16Array(count).map((_, member) => member);
  }

  /** A value that is not finite has no weight. */
  set(member: number, value: number, weight: number): void {
    const counts = weight > 0 && Number.isFinite(value);
    this.values[member] = counts ? value : 0;
    this.weights[member] = counts ? weight : 0;
  }

  /** NaN if nothing has weight. */
  value(): number {
    const { values, weights, order } = this;
    let total = 0;
    for (let next = 0; next < order.length; next++) {
      const member = order[next];
      let at = next;
      for (; at > 0 && values[order[at - 1]] > values[member]; at--) order[at] = order[at - 1];
      order[at] = member;
      total += weights[member];
    }

    // Summing differences from one of the values keeps the mean of equal values exact.
    const low = TRIM * total;
    const high = total - low;
    let base = NaN;
    let sum = 0;
    for (let at = 0, below = 0; at < order.length && below < high; below += weights[order[at++]]) {
      const share = Math.min(high, below + weights[order[at]]) - Math.max(low, below);
      if (share <= 0) continue;
      if (Number.isNaN(base)) base = values[order[at]];
      sum += share * (values[order[at]] - base);
    }
    return base + sum / (high - low);
  }
}
