export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let t = 0; t < values.length; t++) total += values[t];
  return total;
}

export function mean(values: ArrayLike<number>): number {
  return sum(values) / values.length;
}

export function sorted(values: ArrayLike<number>): Float64Array {
  return new Float64Array(values).sort();
}

/** The value below which this share of `ascending` lies, on a line between the two nearest. Of no values it is 0. */
export function quantile(ascending: ArrayLike<number>, share: number): number {
  if (!ascending.length) return 0;
  const position = share * (ascending.length - 1);
  const below = ascending[Math.floor(position)];
  return below + (position % 1) * (ascending[Math.ceil(position)] - below);
}

export function median(values: ArrayLike<number>): number {
  return quantile(sorted(values), 0.5);
}

/** The median of the first `count` values, which it reorders. For a handful it is ten times as fast as `median`. */
export function medianInPlace(values: Float64Array, count: number): number {
  for (let next = 1; next < count; next++) {
    const value = values[next];
    let at = next;
    for (; at > 0 && values[at - 1] > value; at--) values[at] = values[at - 1];
    values[at] = value;
  }
  return (values[(count - 1) >> 1] + values[count >> 1]) / 2;
}

export function rangeOf(values: ArrayLike<number>): { lowest: number; highest: number } {
  let [lowest, highest] = [Infinity, -Infinity];
  for (let t = 0; t < values.length; t++) {
    if (values[t] < lowest) lowest = values[t];
    if (values[t] > highest) highest = values[t];
  }
  return { lowest, highest };
}
