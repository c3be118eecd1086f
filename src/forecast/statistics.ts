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

/** Up to this many values, sorting by insertion in a reused array is faster than the built-in sort. */
const few = new Float64Array(16);

/** The median of the first `count` values. Of no values it is 0. */
export function median(values: ArrayLike<number>, count = values.length): number {
  if (!count || count > few.length) return quantile(new Float64Array(values).subarray(0, count).sort(), 0.5);
  for (let next = 0; next < count; next++) {
    const value = values[next];
    let at = next;
    for (; at > 0 && few[at - 1] > value; at--) few[at] = few[at - 1];
    few[at] = value;
  }
  return (few[(count - 1) >> 1] + few[count >> 1]) / 2;
}

/** Of an even number of values, this is the lower of the two in the middle. So it is always one of the values. */
export function lowerMedian(values: ArrayLike<number>): number | undefined {
  return sorted(values)[(values.length - 1) >> 1];
}

export function rangeOf(values: ArrayLike<number>): { lowest: number; highest: number } {
  let [lowest, highest] = [Infinity, -Infinity];
  for (let t = 0; t < values.length; t++) {
    if (values[t] < lowest) lowest = values[t];
    if (values[t] > highest) highest = values[t];
  }
  return { lowest, highest };
}
