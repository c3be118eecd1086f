import type { Law } from './law';

/**
 * AsTAR takes a small step while the measurement moves towards the setpoint, and a large one while it does not:
 *
 *     y ≤ shutoff      u = min
 *     y < r − band     u = u₁ + 1 if y rose, else 2·u₁
 *     y > r + band     u = u₁ − 1 if y fell, else u₁ / 2
 *     otherwise        u = u₁
 *
 * It needs no gains. It ignores the size of the error, so without a band any overshoot halves the output, and the output
 * never settles. An output of zero or less cannot be doubled or halved, so it moves by 1.
 */
export function astar(band: number, shutoff = -Infinity): Law<{ measured: number }> {
  return ({ measured, error, previous, min }, memory) => {
    const change = measured - (memory.measured ?? 0);
    memory.measured = measured;
    if (measured <= shutoff) return min;
    if (error > band) return change > 0 || previous <= 0 ? previous + 1 : 2 * previous;
    if (error < -band) return change < 0 || previous <= 0 ? previous - 1 : previous / 2;
    return previous;
  };
}
