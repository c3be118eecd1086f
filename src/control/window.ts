/** What the goals `rate` and `throughput` of the adaptive controller share. */

/** A consumer's sample, from which something can be learned. */
export interface Throughput {
  /** Messages finished per second, and the prefetch that gave it. */
  rate: number;
  prefetch: number;
  /** Seconds from release to ack. */
  latency: number;
}

export interface PrefetchRange {
  min: number;
  max: number;
}
