import { createHistogram } from 'node:perf_hooks';
import type { Traffic } from './types';

/** Counts one interval's traffic. Percentiles are right to 1 %, in memory that does not grow with the traffic. */
export class TrafficRecorder {
  requests = 0;
  errors = 0;
  private readonly microseconds = createHistogram({ figures: 2 });

  answered(milliseconds: number): void {
    this.microseconds.record(Math.floor(milliseconds * 1000) + 1);
  }

  /** The interval's figures. The next one starts here. */
  take(seconds: number): Traffic {
    const { requests, errors, microseconds } = this;
    const at = (percent: number): number => microseconds.percentile(percent) / 1000;
    const latency = microseconds.count
      ? { mean: Math.round(microseconds.mean) / 1000, p50: at(50), p90: at(90), p99: at(99), max: at(100) }
      : null;
    this.requests = this.errors = 0;
    microseconds.reset();
    return { requests, rate: requests / seconds, errors, latency };
  }
}
