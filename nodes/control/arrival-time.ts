/** The present time in milliseconds since 1970, on a clock that is never set. */
export function arrivalTime(): number {
  return performance.timeOrigin + performance.now();
}
