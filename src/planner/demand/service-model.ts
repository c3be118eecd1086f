/**
 * Follows a service from one window of traffic to the next. A congestion starts a trial of more instances. When the
 * congestion is over, the trial shows what one instance can serve.
 */
import * as v from 'valibot';
import { baselineSchema, CongestionDetector } from './congestion';
import { BUSY_CPU, FULL_CPU } from './cpu';
import { capacitySchema, InstanceCapacity } from './instance-capacity';
import { ScaleOutTrial, wasFull, type Finding } from './scale-out-trial';
import {
  deviationOf,
  exceeds,
  extended,
  inFlightOf,
  latencyOf,
  NO_TRAFFIC,
  throughputOf,
  type Traffic,
} from './traffic';

/** A congestion begins when this many times as many requests are in flight as are in service, and lasts while that is so. */
const QUEUEING_FACTOR = { toBegin: 2, toLast: 1.5 };
/** A congestion is over after this many calm answers or this many calm seconds. Less may be chance. */
const CALM = { answers: 40, seconds: 40 };
/** The queue is draining if the requests in flight fall below this share of those in the window before. */
const DRAINING_SHARE = 0.95;
/** If more instances do not cure a smaller share of losses or a smaller slowdown, they are normal after this many answers. */
const NORMAL = { lossShare: 0.15, slowdown: 3, answers: 150 };
/** A service sheds load if the share of its requests that get an error rises by this much while it is full. */
const SHED_SHARE = 0.05;
/** Fewer answers do not measure the capacity. */
const MIN_ANSWERS = 5;

export const serviceSchema = v.object({
  baseline: baselineSchema,
  capacity: capacitySchema,
  shedsLoad: v.optional(v.boolean(), false),
});
export type LearnedService = v.InferOutput<typeof serviceSchema>;

export interface Congested extends Finding {
  name: 'congested';
  /** The queue is draining, or it is gone. */
  isEasing: boolean;
  /** Many requests are lost, or answers are far slower than they have been. */
  isHarmful: boolean;
}

/** A `failing` service answers most requests with an error, and no request waits. */
export type ServiceState = { name: 'calm' } | { name: 'failing' } | Congested;

export class ServiceModel {
  readonly detector: CongestionDetector;
  readonly capacity: InstanceCapacity;
  private current: ServiceState = { name: 'calm' };
  private trial: ScaleOutTrial | undefined;
  private previous: { window: Traffic; ready: number; isCongested: boolean } | undefined;
  /** The traffic since the count of instances changed, or since requests began or ceased to wait. */
  private phase = NO_TRAFFIC;
  private hasShed: boolean;

  constructor(learned?: LearnedService) {
    this.detector = new CongestionDetector(learned?.baseline);
    this.capacity = new InstanceCapacity(learned?.capacity);
    this.hasShed = learned?.shedsLoad ?? false;
  }

  get state(): Readonly<ServiceState> {
    return this.current;
  }

  /** Whether the service, when it was last full, refused requests with an error instead of letting them wait. */
  get shedsLoad(): boolean {
    return this.hasShed;
  }

  /** `mayProbe` allows a trial for requests that are only suspected of waiting. */
  learn(window: Traffic, ready: number, mayProbe: boolean): void {
    const { detector } = this;
    const inFlightBefore = inFlightOf(this.previous?.window ?? NO_TRAFFIC);
    const factor = this.trial ? QUEUEING_FACTOR.toLast : QUEUEING_FACTOR.toBegin;
    const mayQueue = mayProbe || this.trial !== undefined || detector.serviceSeconds !== null;
    const isQueueing = mayQueue && detector.isQueueing(window, factor);
    const isCongested = isQueueing || detector.isLosing(window, inFlightBefore);
    const whole = this.extendPhase(window, ready, isCongested);

    if (isCongested) this.trial ??= new ScaleOutTrial(ready, this.capacity.value);
    else detector.learn(this.phase);
    const finding = this.trial?.learn(whole ?? window, ready, isCongested && whole !== undefined);
    const isEasing = !isCongested || inFlightOf(window) < DRAINING_SHARE * inFlightBefore;
    const isOver = !isCongested && (this.phase.served >= CALM.answers || this.phase.seconds >= CALM.seconds);
    if (!finding) this.stayCalm(window);
    else if (isOver) this.endTrial(finding);
    else this.followTrial(finding, ready, isEasing);
    this.capacity.observe(whole ? this.phase : window);
  }

  save(): LearnedService {
    return { baseline: this.detector.save(), capacity: this.capacity.save(), shedsLoad: this.hasShed };
  }

  /** Returns what it added to the phase. It adds nothing if new instances or a new load came during the window. */
  private extendPhase(window: Traffic, ready: number, isCongested: boolean): Traffic | undefined {
    const { previous = { window, ready, isCongested } } = this;
    this.previous = { window, ready, isCongested };
    const isMixed = ready > previous.ready || (!this.trial && exceeds(window, previous.window, 'arrived', 1));
    if (isMixed || ready !== previous.ready || isCongested !== previous.isCongested) this.phase = NO_TRAFFIC;
    if (isMixed) return undefined;
    // Removed instances still finish their requests.
    const instanceSeconds = window.instanceSeconds + (previous.ready - ready) * (this.detector.serviceSeconds ?? 0);
    const whole = { ...window, instanceSeconds };
    this.phase = extended(this.phase, whole);
    return whole;
  }

  private stayCalm(window: Traffic): void {
    const { failed, served, cpuSeconds, seconds } = window;
    this.current = { name: failed > served + 2 * deviationOf(served) ? 'failing' : 'calm' };
    if (this.current.name === 'calm' && 100 * cpuSeconds < BUSY_CPU * seconds) this.capacity.raise(window);
  }

  private followTrial(finding: Finding, ready: number, isEasing: boolean): void {
    const { phase, detector } = this;
    const { verdict, count, hasHelped, isRetry, present } = finding;
    const isLosing = phase.served + 2 * deviationOf(phase.served) < (1 - NORMAL.lossShare) * phase.arrived;
    const isSlow = detector.serviceSeconds !== null && detector.isQueueing(phase, NORMAL.slowdown);
    const isHarmful = isLosing || (isSlow && !isEasing && !isRetry && !hasHelped);
    this.current = { ...finding, name: 'congested', isEasing, isHarmful };

    // Until more instances are known to have helped, the smaller fleet must be seen too.
    const isFinal = verdict === 'failed' && (hasHelped ? ready >= count : ready === count);
    if (!isFinal || isHarmful || isEasing || !phase.seconds || present.served < NORMAL.answers) return;
    detector.accept(phase);
    this.endTrial(finding, hasHelped && detector.losesRequests);
  }

  private endTrial({ smallest, full, fullest }: Finding, isProvenFull = false): void {
    const { phase, detector } = this;
    // The capacity of a full CPU is read from the CPU.
    const isMeasurable = full.served >= MIN_ANSWERS && 100 * smallest.cpuSeconds < FULL_CPU * smallest.seconds;
    if (isMeasurable && (isProvenFull || wasFull(smallest, phase))) {
      this.capacity.measure(full, throughputOf(fullest, 1));
      this.hasShed = smallest.failed / smallest.arrived > phase.failed / phase.arrived + SHED_SHARE;
    }
    // If no request waits and the answers are still slow, the service has become slower.
    if (phase.served && latencyOf(phase) > QUEUEING_FACTOR.toBegin * (detector.serviceSeconds ?? Infinity))
      detector.accept(phase);
    this.trial = undefined;
    this.current = { name: 'calm' };
  }
}
