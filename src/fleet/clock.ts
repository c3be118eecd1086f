/** Seconds on a clock that is never set. */
export function monotonicSeconds(): number {
  return performance.now() / 1000;
}
