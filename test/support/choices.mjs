import { Random } from '#src/lab/random';

/** Seeded choices: one of some values, or a number between two bounds on a logarithmic scale. */
export function choicesFor(seed) {
  const random = new Random(seed);
  const pick = (...values) => values[Math.floor(random.uniform() * values.length)];
  const between = (low, high) => low * (high / low) ** random.uniform();
  return { pick, between };
}
