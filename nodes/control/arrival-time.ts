/** The present time in milliseconds since 1970. It does not jump when the system clock is changed. */
export function arrivalTime(): number {
  return performance.timeOrigin + performance.now();
}
