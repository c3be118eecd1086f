/**
 * Follows a service from one window of traffic to the next. A congestion starts a trial of more instances. If the service
 * then becomes calm, the congested traffic shows what one instance can serve. If the trial fails, the fleet is limited.
 */
import * as v from 'valibot';
import { backoffSeconds } from '../../runtime/backoff';
import { baselineSchema, CongestionDetector } from './congestion';
import { BUSY_CPU, FULL_CPU } from './cpu';
import { capacitySchema, InstanceCapacity } from './instance-capacity';
import { ScaleOutTrial, type Verdict } from './scale-out-trial';
import { CHANGE_FACTOR, deviationOf, exceeds, inFlightOf, NO_TRAFFIC, sum, type Traffic } from './traffic';

/** A phase remembers at least this many answers and this many seconds. Its rates are then precise to 7 %. */
const MEMORY = { answers: 200, seconds: 20 };
/** A congestion is over after this many calm answers or this many calm seconds. Less may be chance. */
const CALM = { answers: 20, seconds: 30 };
/** The queue is draining if the requests in flight fall below this share of those in the window before. */
const DRAINING_SHARE = 0.95;
/** A removal went too far if the fleet served this many times as much before it. Chosen on simulated overloads. */
const STARVED_FACTOR = 1.1;
/** A smaller share of losses and a smaller slowdown are normal for a service, if more instances do not cure them. */
const NORMAL = { lossShare: 0.15, slowdown: 3 };
/** When to try again after more instances did not help. */
const RETRY_SECONDS = { first: 600, longest: 3600 };
/** A trial that rests on fewer answers may have failed by chance, so it is repeated soon. */
const DOUBTFUL_TRIAL = { answers: 20, retrySeconds: 60 };

export const serviceSchema = v.object({ baseline: baselineSchema, capacity: capacitySchema });
export type LearnedService = v.InferOutput<typeof serviceSchema>;

export interface Congested {
  name: 'congested';
  trial: ScaleOutTrial;
  /** The verdict is about this count of instances. */
  verdict: Verdict;
  count: number;
  /** It began before the service time was known, so it may be a slow service that has room for all requests. */
  isSuspected: boolean;
  isRetry: boolean;
}

/** More than `count` instances did not help. `larger` is the traffic of the fleet that showed this. */
interface Limited {
  name: 'limited';
  count: number;
  larger: Traffic;
  secondsLeft: number;
  /** A doubtful trial goes on when the time is over. A new trial would take `count` as useful and double it. */
  unfinished?: Congested;
}

/** A `failing` service answers most requests with an error, and no request waits. */
export type ServiceState = { name: 'calm' } | { name: 'failing' } | Congested | Limited;

export class ServiceModel {
  readonly detector: CongestionDetector;
  readonly capacity: InstanceCapacity;
  private current: ServiceState = { name: 'calm' };
  private previous: { window: Traffic; ready: number; isCongested: boolean } | undefined;
  /** The traffic since the count of instances changed, or since requests began or ceased to wait. */
  private phase = NO_TRAFFIC;
  /** The last phase of the larger fleet, if the latest change was a removal from a calm fleet. */
  private beforeRemoval = NO_TRAFFIC;
  private failedTrials = 0;

  constructor(learned?: LearnedService) {
    this.detector = new CongestionDetector(learned?.baseline);
    this.capacity = new InstanceCapacity(learned?.capacity);
  }

  get state(): Readonly<ServiceState> {
    return this.current;
  }

  /** `mayProbe` allows a trial for requests that are only suspected of waiting. */
  learn(window: Traffic, ready: number, mayProbe: boolean): void {
    const { detector, current } = this;
    const inFlightBefore = inFlightOf(this.previous?.window ?? NO_TRAFFIC);
    const isQueueing = (mayProbe || detector.serviceSeconds !== null) && detector.isQueueing(window);
    const isCongested = isQueueing || detector.isLosing(window, inFlightBefore) || this.isStarved(window, ready);
    // A window in which the fleet grew belongs to no phase, but the instances can serve at least as much as they did in it.
    if (ready > (this.previous?.ready ?? ready)) this.capacity.observe(window);
    this.extendPhase(window, ready, isCongested);

    if (!isCongested) this.learnFromCalm(window);
    else if (current.name !== 'limited' || !this.isStillLimited(current, window)) {
      this.learnFromCongestion(window, ready, inFlightOf(window) < DRAINING_SHARE * inFlightBefore);
    }
    if (this.phase.seconds) this.capacity.observe(this.phase);
  }

  save(): LearnedService {
    return { baseline: this.detector.save(), capacity: this.capacity.save() };
  }

  /**
   * Whether the last removal went too far. Clients that wait for each answer send less to a fleet that is too small, so
   * no queue grows. As many requests are in flight as before, but fewer are served.
   */
  private isStarved(window: Traffic, ready: number): boolean {
    const { previous, phase } = this;
    if (!previous || this.capacity.isMeasured) return false;
    if (ready !== previous.ready)
      this.beforeRemoval = ready < previous.ready && !previous.isCongested ? phase : NO_TRAFFIC;
    const larger = this.beforeRemoval;
    const smaller = sum(phase, window, Number(ready === previous.ready));
    return (
      exceeds(larger, smaller, 'served', 1, STARVED_FACTOR) && inFlightOf(smaller) > DRAINING_SHARE * inFlightOf(larger)
    );
  }

  private extendPhase(window: Traffic, ready: number, isCongested: boolean): void {
    const { previous = { window, ready, isCongested } } = this;
    this.previous = { window, ready, isCongested };
    const hadRoom = !previous.isCongested || this.current.name === 'calm';
    // It is not known for how much of this window the new instances or the new load were there.
    if (ready > previous.ready || (hadRoom && exceeds(window, previous.window, 'arrived', 1))) {
      this.phase = NO_TRAFFIC;
      return;
    }
    // Removed instances still finish their requests.
    const instanceSeconds = window.instanceSeconds + (previous.ready - ready) * (this.detector.serviceSeconds ?? 0);
    const isNew = ready !== previous.ready || isCongested !== previous.isCongested;
    const age = Math.min(window.served / MEMORY.answers, window.seconds / MEMORY.seconds);
    this.phase = sum(this.phase, { ...window, instanceSeconds }, isNew ? 0 : Math.exp(-age));
  }

  private learnFromCalm(window: Traffic): void {
    const { current, phase } = this;
    this.detector.learn(phase);
    if (current.name === 'calm' && 100 * window.cpuSeconds < BUSY_CPU * window.seconds) this.capacity.raise(window);
    if (current.name === 'congested') current.verdict = 'open';
    const wasCongested = current.name === 'congested' || current.name === 'limited';
    if (!wasCongested || phase.served >= CALM.answers || phase.seconds >= CALM.seconds) this.becomeCalm(window);
  }

  private becomeCalm({ failed, served }: Traffic): void {
    const { detector, current } = this;
    this.current = { name: failed > served + 2 * deviationOf(served) ? 'failing' : 'calm' };
    this.failedTrials = 0;
    if (current.name !== 'congested') return;
    // The service time is known now, so it can be checked whether the smaller fleets really were full.
    const full = current.trial.fullTraffic(
      (phase) =>
        detector.isLosing(phase, 0) ||
        detector.isQueueing(phase, CHANGE_FACTOR) ||
        (!current.isSuspected && exceeds(this.phase, phase, 'served', 0.5)),
    );
    if (!full.served || 100 * full.cpuSeconds >= FULL_CPU * full.seconds) return;
    this.capacity.measure(full, exceeds(this.phase, current.trial.first, 'served', 1, 1));
  }

  private learnFromCongestion(window: Traffic, ready: number, isDraining: boolean): void {
    const { phase, detector, current } = this;
    const resumed = current.name === 'limited' && current.secondsLeft <= 0 ? current.unfinished : undefined;
    const { trial, isSuspected } =
      current.name === 'congested'
        ? current
        : (resumed ?? { trial: new ScaleOutTrial(ready, window), isSuspected: detector.serviceSeconds === null });
    const verdict = trial.judge(ready, phase, isDraining);
    const isRetry = this.failedTrials > 0;
    this.current = { name: 'congested', trial, verdict, count: ready, isSuspected, isRetry };
    if (verdict !== 'failed') return;

    const useful = trial.usefulInstances(phase);
    // Without a service time, a chance rise of the requests in flight looks like a loss.
    const chance = detector.serviceSeconds === null ? 2 * deviationOf(2 * inFlightOf(phase)) : 0;
    const isLosing =
      phase.served < (1 - NORMAL.lossShare) * phase.arrived ||
      (detector.isQueueing(phase) && detector.isLosing(phase, Infinity) && phase.arrived - phase.served > chance);
    const isSlow = detector.serviceSeconds !== null && detector.isQueueing(phase, NORMAL.slowdown);
    if (isLosing || (isSlow && !isRetry && useful < CHANGE_FACTOR * trial.firstCount)) {
      const count = Math.max(trial.firstCount, Math.round(useful));
      const isDoubtful = useful > 0 && trial.fullest.served < DOUBTFUL_TRIAL.answers;
      const secondsLeft = isDoubtful ? DOUBTFUL_TRIAL.retrySeconds : backoffSeconds(++this.failedTrials, RETRY_SECONDS);
      this.current = {
        name: 'limited',
        count,
        larger: phase,
        secondsLeft,
        unfinished: isDoubtful ? this.current : undefined,
      };
    } else {
      detector.accept(phase);
      this.becomeCalm(phase);
    }
  }

  /** The limit ends when its time is over, or when the fleet serves more or less than the larger fleet did. */
  private isStillLimited(limit: Limited, window: Traffic): boolean {
    limit.secondsLeft -= window.seconds;
    const hasChanged = exceeds(this.phase, limit.larger, 'served', 2) || exceeds(limit.larger, this.phase, 'served', 2);
    return limit.secondsLeft > 0 && !hasChanged;
  }
}
