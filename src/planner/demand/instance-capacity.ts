/**
 * The requests a second that one instance can serve. It is at least what an instance has served, and it is measured
 * whenever requests wait, because no instance is idle then.
 */
import * as v from 'valibot';
import { backoffSeconds } from '../../runtime/backoff';
import { amount } from '../schema';
import { provenThroughputOf, throughputOf, type Traffic } from './traffic';

/**
 * A capacity that is not reached grows by e in this many seconds, because it may have been measured in an incident or on
 * a slower release. Each measurement that agrees with it makes the growth slower.
 */
const DRIFT_SECONDS = { first: 7200, factor: 6, longest: 20 * 86_400 };
/** Instances that are less full than this say nothing of their capacity. */
const MIN_DRIFT_UTILISATION = 0.5;
/** Measurements within this factor agree. */
const AGREEMENT_FACTOR = 1.25;

export const capacitySchema = v.object({
  measured: v.nullable(amount),
  /** Measurements in a row that agreed with it. */
  confirmations: amount,
  /** The most that an instance has served since then. */
  highest: amount,
});
type Learned = v.InferOutput<typeof capacitySchema>;

export class InstanceCapacity {
  constructor(private readonly learned: Learned = { measured: null, confirmations: 0, highest: 0 }) {}

  get measured(): number | null {
    return this.learned.measured;
  }

  get highest(): number {
    return this.learned.highest;
  }

  /** What was served can be served again, as far as it was not chance. */
  observe(window: Traffic): void {
    const { learned } = this;
    learned.highest = Math.max(learned.highest, throughputOf(window));
    this.raiseTo(provenThroughputOf(window));
  }

  raiseTo(throughput: number): void {
    this.learned.measured &&= Math.max(this.learned.measured, throughput);
  }

  /** Takes the throughput of an instance in a fleet that more instances have helped, and which therefore was full. */
  measure(throughput: number): void {
    const { learned } = this;
    const agrees = learned.measured !== null && throughput * AGREEMENT_FACTOR > learned.measured;
    Object.assign(learned, {
      measured: throughput,
      confirmations: agrees ? learned.confirmations + 1 : 0,
      highest: throughput,
    });
  }

  /** Takes a window in which no request waited. */
  drift(window: Traffic): void {
    const { learned } = this;
    if (!learned.measured || throughputOf(window) < MIN_DRIFT_UTILISATION * learned.measured) return;
    learned.measured *= 1 + window.seconds / backoffSeconds(learned.confirmations + 1, DRIFT_SECONDS);
  }

  save(): Learned {
    return { ...this.learned };
  }
}
