/** What the goals `rate` and `throughput` of the adaptive controller share. */

/** What is learned from one sample of a consumer. */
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
