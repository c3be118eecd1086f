/**
 * The requests a second that one instance can serve. It is at least the most that an instance has been seen to serve.
 * It is measured when requests wait, because no instance is idle then. While the service is calm the figure rises, so
 * that a fleet never stays too large. It rises quickly as far as it is in doubt, and slowly after that.
 */
import * as v from 'valibot';
import { backoffSeconds } from '../../runtime/backoff';
import { amount } from '../../schemas';
import { throughputOf, type Throughput, type Traffic } from './traffic';

/** A figure in doubt grows by e in this many seconds. That removes a fifth of the fleet in about 20 s. */
const SEARCH_SECONDS = 100;
/** A measured figure grows by e in this many seconds. Each measurement that agrees with the last makes it slower. */
const DRIFT_SECONDS = { first: 7200, factor: 6, longest: 20 * 86_400 };
/** Instances that are less full than this share say nothing about their capacity. */
const MIN_UTILISATION = 0.45;
/** Measurements agree if they are within this factor of each other, after chance is allowed for. */
const AGREEMENT_FACTOR = 1.1;

export const capacitySchema = v.object({
  value: amount,
  /** The highest figure that the measurements allow, or `null` if there has been no measurement. */
  upperBound: v.nullable(amount),
  /** The latest measurements that agree with each other. */
  measured: v.object({ served: amount, instanceSeconds: amount, count: amount }),
});
type Learned = v.InferOutput<typeof capacitySchema>;

const NO_MEASUREMENTS = { served: 0, instanceSeconds: 0, count: 0 };

export class InstanceCapacity {
  /** The most that one instance has served since the last measurement, less what chance may have added. */
  private highest = 0;

  constructor(private readonly learned: Learned = { value: 0, upperBound: null, measured: NO_MEASUREMENTS }) {}

  get value(): number {
    return this.learned.value;
  }

  get isMeasured(): boolean {
    return this.learned.upperBound !== null;
  }

  /** Takes any traffic. Instances were busy for no longer than requests were in flight. */
  observe({ served, instanceSeconds, requestSeconds }: Traffic): void {
    const busy = { served, instanceSeconds: Math.min(instanceSeconds, requestSeconds || Infinity) };
    this.highest = Math.max(this.highest, throughputOf(busy, -1));
    this.learned.value = Math.max(this.value, throughputOf(busy, -2));
  }

  /** Takes the traffic of full instances, and the highest capacity that fits this traffic. */
  measure(full: Throughput, plausible: number): void {
    const before = this.learned.measured;
    const agrees =
      before.count > 0 &&
      throughputOf(full, -2) < AGREEMENT_FACTOR * throughputOf(before, 2) &&
      throughputOf(before, -2) < AGREEMENT_FACTOR * throughputOf(full, 2);
    const { served, instanceSeconds, count } = agrees ? before : NO_MEASUREMENTS;
    const measured = {
      served: served + full.served,
      instanceSeconds: instanceSeconds + full.instanceSeconds,
      count: count + 1,
    };
    // A single measurement may be too low, because an incident slowed the service or because some instances were idle.
    const earlier = agrees
      ? 0
      : Math.max(plausible / AGREEMENT_FACTOR, this.highest, before.count && throughputOf(before));
    const upperBound = Math.max(earlier, throughputOf(measured));
    this.highest = 0;
    Object.assign(this.learned, { value: throughputOf(measured), upperBound, measured });
  }

  /** Takes traffic in which no request waited. */
  raise(calm: Traffic): void {
    const { value, upperBound, measured } = this.learned;
    if (throughputOf(calm) < MIN_UTILISATION * value) return;
    const grown = (seconds: number): number => value * (1 + calm.seconds / seconds);
    const drifted = grown(backoffSeconds(measured.count || 1, DRIFT_SECONDS));
    this.learned.value = Math.max(drifted, Math.min(upperBound ?? Infinity, grown(SEARCH_SECONDS)));
  }

  save(): Learned {
    return structuredClone(this.learned);
  }
}
