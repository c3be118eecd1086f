/** Learns from a service's traffic whether it is congested, what one instance can serve, and whether more instances help. */
import * as v from 'valibot';
import { backoffSeconds } from '../../runtime/backoff';
import { Ceiling } from './ceiling';
import { CongestionDetector, congestionSchema, type Condition } from './congestion';
import { capacitySchema, InstanceCapacity } from './instance-capacity';
import { ScaleOutTrial } from './scale-out-trial';
import {
  chanceIn,
  isCpuFull,
  latencyOf,
  overloadedPart,
  provenThroughputOf,
  throughputOf,
  type Traffic,
} from './traffic';

/** Instances whose answers take at most this many service times have room for more. */
export const PROMPT_FACTOR = 1.5;
/** Answers have waited if they took this many times as long as those of a larger fleet. Less may be chance. */
const MIN_LATE_FACTOR = 1.25;
/** A smaller share of lost requests that more instances do not cure is normal for the service. */
const NORMAL_LOSS_SHARE = 0.15;
/** A service is calm again after this many seconds, since one calm window among congested ones is chance. */
const CALM_SECONDS = 15;
/** A fleet that is held at a ceiling keeps this many times the instances that are busy. */
const SPARE_FACTOR = 1.25;
/** Completions trail a rise of the arrivals, so a new overload shows the capacity only after this many service times. */
const MIN_SERVICE_TIMES = 3;
/** When to try again after more instances did not help. */
const RETRY_SECONDS = { first: 600, longest: 3600 };

export const serviceSchema = v.object({ congestion: congestionSchema, capacity: capacitySchema });
export type LearnedService = v.InferOutput<typeof serviceSchema>;

/** The fleet during a window. */
export interface WindowFleet {
  ready: number;
  /** The count was `ready` throughout the window. */
  isSteady: boolean;
  /** Asking for more instances would bring them. */
  canGrow: boolean;
}

/** What is known of the service after a window. */
export interface ServiceView {
  condition: Condition;
  serviceSeconds: number | null;
  isServiceTimeProven: boolean;
  /** Requests a second for one instance: as now believed, as stated or last measured, and the most that was served. */
  capacity: number | null;
  trustedCapacity: number | null;
  highestThroughput: number;
  /** The count at which the service was congested, while it is not yet known whether more instances help. */
  onTrial: number | undefined;
  /** The count beyond which instances did not help. */
  ceiling: number | undefined;
  /** A trial has failed in the present congestion. */
  hasFailed: boolean;
}

export class ServiceModel {
  private readonly detector: CongestionDetector;
  private readonly capacity: InstanceCapacity;
  private condition: Condition = 'calm';
  private previous: Traffic | undefined;
  private calmSeconds = 0;
  private trial: ScaleOutTrial | undefined;
  /** What an instance of the congested fleet serves. It becomes the capacity once more instances have helped. */
  private provisional: number | undefined;
  private ceiling: Ceiling | undefined;
  private failures = 0;
  /** The count at which the present congestion began. */
  private firstCount: number | undefined;
  /** More instances have helped in the present congestion. */
  private hasHelped = false;
  /** The highest latency of the present congestion, in seconds. An error counts as an endless wait. */
  private slowest = 0;

  /** `stated` is the user's figure for the capacity. */
  constructor(
    private readonly stated: number | undefined,
    learned?: LearnedService,
  ) {
    this.detector = new CongestionDetector(learned?.congestion);
    this.capacity = new InstanceCapacity(learned?.capacity);
  }

  view(): ServiceView {
    const { measured, highest } = this.capacity;
    return {
      condition: this.condition,
      serviceSeconds: this.detector.serviceSeconds,
      isServiceTimeProven: this.detector.isProven,
      capacity: this.stated ?? this.provisional ?? measured,
      trustedCapacity: this.stated ?? measured,
      highestThroughput: highest,
      onTrial: this.trial?.ready,
      ceiling: this.ceiling?.count,
      hasFailed: this.failures > 0,
    };
  }

  learn(window: Traffic, fleet: WindowFleet): void {
    const { ready, isSteady } = fleet;
    const { condition: before, previous } = this;
    const serviceBefore = this.detector.serviceSeconds ?? 0;
    this.previous = window;
    if (this.ceiling?.holdsAfter(window) === false) this.ceiling = undefined;
    const condition = (this.condition = this.diagnose(window, fleet));
    this.calmSeconds = condition === 'calm' ? this.calmSeconds + window.seconds : 0;

    if (condition === 'calm') this.learnFromCalm(window, ready);
    else this.slowest = Math.max(this.slowest, window.failed ? Infinity : latencyOf(window));
    if ((condition === 'overloaded' || condition === 'queueing') && !this.ceiling) {
      const hasJustBegun = condition === 'overloaded' && before !== 'overloaded' && previous;
      const congested = hasJustBegun ? overloadedPart(window, previous) : window;
      const isTooShort = hasJustBegun && (congested?.seconds ?? 0) < MIN_SERVICE_TIMES * serviceBefore;
      this.learnFromCongestion(isSteady && !isTooShort ? congested : undefined, ready);
    }
    this.capacity.observe(window);
    this.provisional &&= Math.max(this.provisional, provenThroughputOf(window));
  }

  save(): LearnedService {
    return { congestion: this.detector.save(), capacity: this.capacity.save() };
  }

  private diagnose(window: Traffic, { ready, isSteady, canGrow }: WindowFleet): Condition {
    const recent = this.hasHelped || this.trial?.hasGrown(ready) ? this.provisional : undefined;
    const throughput = (window.served + chanceIn(window.served)) / window.instanceSeconds;
    const hasRoom = isSteady && throughput < (this.stated ?? recent ?? this.capacity.measured ?? 0);
    const condition = this.detector.diagnose(window, canGrow && !hasRoom && !this.ceiling);

    // A larger fleet may look calm only because each instance holds fewer requests. The trial must show that waits fell.
    const { trial } = this;
    const wouldEndTrial = condition === 'calm' && trial && !this.calmSeconds;
    if (!isSteady) return condition === 'queueing' || wouldEndTrial ? 'draining' : condition;
    return wouldEndTrial && trial.hasGrown(ready) && !trial.isOverload && !trial.wasFull(window)
      ? 'queueing'
      : condition;
  }

  private learnFromCalm(window: Traffic, ready: number): void {
    const { trial } = this;
    const { serviceSeconds } = this.detector;
    if (trial && ready > trial.ready && trial.wasFull(window)) this.confirm(trial);
    if (this.calmSeconds >= CALM_SECONDS) {
      this.endCongestion();
      this.ceiling = this.firstCount = undefined;
      this.failures = this.slowest = 0;
    }
    if (!window.served || latencyOf(window) > PROMPT_FACTOR * (serviceSeconds ?? 0)) return;
    this.capacity.drift(window);
    // At worst, an instance serves one request after another.
    if (serviceSeconds)
      this.capacity.raiseTo((1 - 1 / Math.sqrt(window.served)) / Math.max(serviceSeconds, latencyOf(window)));
  }

  /** There is no window if it does not show what this count of instances can do. */
  private learnFromCongestion(window: Traffic | undefined, ready: number): void {
    const isOverloaded = this.condition === 'overloaded';
    this.firstCount ??= ready;
    if (window && this.trial?.hasGrown(ready)) {
      const verdict = this.trial.judge(window, this.detector.serviceSeconds ?? 0);
      if (verdict === 'open') return;
      if (verdict === 'failed') return this.giveUp(this.trial);
      window = this.trial.after;
      if (verdict === 'helped' && this.trial.wasFull(window)) this.confirm(this.trial);
      this.trial = undefined;
    }
    if (!this.trial || ready < this.trial.ready) this.trial = new ScaleOutTrial(ready);
    if (!window) return;
    this.trial.extend(window, isOverloaded);
    if (isOverloaded) this.raiseProvisional(this.trial.before);
  }

  private raiseProvisional(full: Traffic): void {
    if (full.served && !isCpuFull(full)) this.provisional = Math.max(this.provisional ?? 0, throughputOf(full));
  }

  /** More instances have helped, so the smaller fleet was full. */
  private confirm({ before }: ScaleOutTrial): void {
    this.raiseProvisional(before);
    this.hasHelped = true;
    this.trial = undefined;
  }

  private endCongestion(): void {
    if (this.hasHelped && this.provisional) this.capacity.measure(this.provisional);
    this.trial = this.provisional = undefined;
    this.hasHelped = false;
  }

  /** More instances have not helped, so the congestion says nothing of their capacity. */
  private giveUp({ ready, after }: ScaleOutTrial): void {
    const { detector, condition } = this;
    const lossShare = 1 - after.served / after.arrived;
    const isSlow = detector.isSlow(after);
    const best = Math.max(
      this.capacity.measured ?? 0,
      this.provisional ?? 0,
      1 / (detector.serviceSeconds ?? Infinity),
    );
    // While a slow service fills with requests, fewer are answered than arrive. If no answer was ever late, it was not full.
    if (!isSlow && this.slowest < MIN_LATE_FACTOR * latencyOf(after)) this.hasHelped = false;
    this.endCongestion();
    // Answers that are as fast as ever, or still as slow at a second trial, are normal for the service.
    if (lossShare < NORMAL_LOSS_SHARE && (!isSlow || (this.failures && condition === 'queueing'))) {
      if (condition === 'queueing') detector.acceptWaits(after);
      else detector.acceptLoss(Math.max(0, lossShare));
      this.condition = 'calm';
      return;
    }
    const busy = best ? after.served / after.seconds / best : 0;
    // Where all requests are served, a rise of the load must still find room.
    const useful =
      lossShare < NORMAL_LOSS_SHARE ? Math.min(ready, Math.ceil(SPARE_FACTOR * busy)) : Math.ceil(busy - 0.25);
    const seconds = backoffSeconds(++this.failures, RETRY_SECONDS);
    this.ceiling = new Ceiling(Math.max(this.firstCount ?? ready, useful), seconds, after);
  }
}
