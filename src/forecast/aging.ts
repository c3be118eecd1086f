export type AgingStart = 'first' | 'zero';

/**
 * Aging, or exponential smoothing: level = weight × value + (1 − weight) × level. At weight ½ the newest value counts
 * ½, the one before ¼, and so on. The paper starts from zero, so its first levels are too low: half the load after one
 * sample, and within 0.4 % of it after eight.
 */
export function age(level: number | undefined, value: number, weight: number, start: AgingStart): number {
  const previous = level ?? (start === 'zero' ? 0 : value);
  return previous + weight * (value - previous);
}
