/** What the two goals of the adaptive controller share. */

/** A consumer's sample, from which something can be learned. */
export interface Flow {
  /** Messages finished per second, and the prefetch that gave it. */
  rate: number;
  prefetch: number;
  /** Seconds from release to ack. */
  latency: number;
}

export interface Limits {
  min: number;
  max: number;
}
