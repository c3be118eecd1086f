/** Exponential back-off, in seconds. */
export interface Backoff {
  /** The delay after the first failure. */
  first: number;
  longest: number;
  /** What each further failure multiplies the delay by. The default is 2. */
  factor?: number;
}

/** The seconds to wait after this many failures in a row. After none there is no wait. */
export function backoffSeconds(failures: number, { first, longest, factor = 2 }: Backoff): number {
  return failures < 1 ? 0 : Math.min(longest, first * factor ** (failures - 1));
}
