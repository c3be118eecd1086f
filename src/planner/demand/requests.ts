/**
 * Demand from the requests of a service:
 *
 *     load = arrivals a second / what one instance can serve
 *
 * What one instance can serve is stated, or learned. Until the service has been congested once there is no such figure,
 * and the fleet shrinks in small steps to find it.
 */
import { hasWork, type Sample } from '../../scaling/sample';
import { rounded } from '../../scaling/words';
import { clamp } from '../../values';
import { crowding } from './congestion';
import { PROMPT_FACTOR, ServiceModel, type LearnedService, type ServiceView } from './service-model';
import { chanceIn, isCpuFull, latencyOf, NO_TRAFFIC, sum, trafficOf } from './traffic';
import { hasJumped, type Bound, type Demand, type DemandEstimator, type Timing } from './types';

/** The service is judged on windows of this many seconds. They are twice as long with fewer requests, or slow answers. */
const WINDOW = { seconds: 4.5, requests: 30 };
/** A rate that varies only by chance is averaged over this many seconds. */
const SMOOTHING_SECONDS = 10;
/** In search of the capacity, this share of the fleet goes each time that it has been calm for this many seconds. */
const SEARCH = { share: 0.2, seconds: 20 };
/** From this CPU %, the CPU tells how far the fleet can shrink, and there is no search. */
const BUSY_CPU = 50;
/** Square-root staffing: n requests in service at random times need about n + this × √n places. */
const STAFFING_FACTOR = { toAdd: 0.5, toKeep: 0.8 };
/** Waiting requests are worked off in this many seconds, by a fleet of at most this many times the load. */
const DRAIN = { seconds: 3, maxFactor: 1.5 };
/** The growth of a congested fleet in one step, where the arrivals do not tell how many instances are missing. */
const STEP_FACTOR = { min: 1.25, max: 2 };
/** The growth in one step on the word of a capacity that more instances have yet to confirm. */
const MAX_UNCONFIRMED_GROWTH = 8;
/** From this share of errors, a reason names the errors and not the rates or the latency. */
const MIN_REPORTED_ERROR_PERCENT = 2;

export class RequestDemand implements DemandEstimator {
  private readonly service: ServiceModel;
  /** The window that is being filled, and the last whole window. */
  private open = NO_TRAFFIC;
  private window = NO_TRAFFIC;
  private rate = 0;
  private readyBefore: number | undefined;
  /** Seconds that the count of ready instances has stayed the same, and those of them in which the service was calm. */
  private steadySeconds = 0;
  private calmSeconds = 0;

  /** `stated` is the user's figure for the requests a second that one instance can serve. */
  constructor(stated: number | undefined, learned?: LearnedService) {
    this.service = new ServiceModel(stated, learned);
  }

  estimate(sample: Sample, timing: Timing): Demand {
    // How long the very first rates were measured is not known, so they count for little unless answers were slow.
    const firstSeconds = clamp((3 * (sample.requests?.latency ?? 0)) / 1000, 1, timing.interval);
    // The first rates after a silence were measured over about one interval, and do not stand for all of it.
    const seconds = this.readyBefore === undefined ? firstSeconds : Math.min(timing.elapsed, 2 * timing.interval);
    const capacityBefore = this.service.view().capacity;
    this.observe(sample, seconds);
    const view = this.service.view();
    this.followRate(sample, seconds, timing, view);

    const { ready } = sample;
    const { capacity, ceiling, highestThroughput } = view;
    const isLimited = ceiling !== undefined || view.condition === 'failing';
    return {
      load: capacity ? this.rate / capacity : 0,
      capacity: 1,
      queues: true,
      unprovenInstances:
        capacity || !this.rate || sample.cpu >= BUSY_CPU ? undefined : Math.min(ready, this.rate / highestThroughput),
      idle: !hasWork(sample) && !sample.requests?.served,
      rescaled: hasJumped(capacityBefore, capacity),
      atLeast: ready ? this.floor(sample, view) : undefined,
      atMost: this.limit(sample, view),
      warning: isLimited
        ? `check the service and its database: more instances do not help, and ${this.symptom()}`
        : undefined,
    };
  }

  save(): LearnedService {
    return this.service.save();
  }

  private observe(sample: Sample, seconds: number): void {
    const { ready } = sample;
    const isFirst = this.readyBefore === undefined;
    const readyBefore = this.readyBefore ?? ready;
    this.readyBefore = ready;
    if (ready !== readyBefore) {
      this.calmSeconds = 0;
      // It is not known for how much of this sample the new instances served.
      this.steadySeconds = ready > readyBefore ? -seconds : 0;
    }
    this.steadySeconds += seconds;
    // Requests that were held through a cold start say nothing of the instance that then answered them.
    if (!ready || !readyBefore) return;

    this.open = sum(this.open, trafficOf(sample, seconds));
    const isSparse =
      this.open.arrived < WINDOW.requests || 2 * (this.service.view().serviceSeconds ?? 0) > WINDOW.seconds;
    if (!isFirst && this.open.seconds < (isSparse ? 2 : 1) * WINDOW.seconds) return;
    [this.window, this.open] = [this.open, NO_TRAFFIC];
    const { window } = this;
    const isSteady = this.steadySeconds >= window.seconds - 1e-6;
    this.service.learn(window, { ready, isSteady, canGrow: ready < sample.max && !sample.shadow });
    this.calmSeconds = this.service.view().condition === 'calm' ? this.calmSeconds + window.seconds : 0;
  }

  private followRate({ requests, ready }: Sample, seconds: number, { interval }: Timing, view: ServiceView): void {
    const withoutErrors = Math.max(0, (requests?.offered ?? 0) - (requests?.failed ?? 0));
    // One request that wakes a fleet 5 ms after a sample is not 200 a second.
    const offered = withoutErrors * (ready ? 1 : Math.min(1, seconds / interval));
    const isChance = Math.abs(offered - this.rate) < (2 * chanceIn(this.rate * seconds)) / seconds;
    // Even a real change takes as long as an answer to fill the instances.
    const span = Math.max(view.serviceSeconds ?? 0, isChance ? SMOOTHING_SECONDS : 0);
    this.rate += (offered - this.rate) * (this.rate ? Math.min(1, seconds / span) : 1);
  }

  private floor({ cpu, ready, booting }: Sample, view: ServiceView): Bound | undefined {
    if (view.ceiling !== undefined) return { count: view.ceiling, cause: 'More instances did not help' };
    if (view.condition === 'failing') return { count: ready, cause: capitalized(this.symptom()) };
    if (view.condition !== 'calm') return this.floorInCongestion(ready + booting, view);
    if (!this.rate) return undefined;

    const { capacity } = view;
    if (!capacity) {
      if (cpu >= BUSY_CPU) return undefined;
      const isDue = this.calmSeconds >= Math.max(SEARCH.seconds, 2 * (view.serviceSeconds ?? 0));
      const step = isDue ? Math.max(1, Math.floor(SEARCH.share * ready)) : 0;
      const count = Math.max(1, Math.min(ready - step, Math.ceil(this.rate / view.highestThroughput - 1e-9)));
      return { count, cause: 'It is not yet known how many requests one instance can serve' };
    }
    const inService = Math.max(1, this.rate * (view.serviceSeconds ?? Infinity));
    const staffed = (factor: number): number =>
      Math.ceil((this.rate / capacity) * (1 + factor / Math.sqrt(inService)) - 1e-9);
    return {
      count: clamp(ready + booting, staffed(STAFFING_FACTOR.toAdd), staffed(STAFFING_FACTOR.toKeep)),
      cause: `Requests arrive at ${rounded(this.rate)} a second, and an instance serves about ${rounded(capacity)}`,
    };
  }

  private floorInCongestion(present: number, view: ServiceView): Bound | undefined {
    const { window, rate } = this;
    const { capacity, condition, onTrial = 0, serviceSeconds } = view;
    if (isCpuFull(window)) return undefined;

    const waiting = Math.max(0, window.requestSeconds - window.served * (serviceSeconds ?? 0)) / window.seconds;
    const toDrain = capacity ? Math.min(rate + waiting / DRAIN.seconds, DRAIN.maxFactor * rate) / capacity : 0;
    const step =
      condition === 'queueing'
        ? crowding(window, view.isServiceTimeProven ? (serviceSeconds ?? 0) : 0)
        : window.arrived / window.served;
    const toTry = condition === 'draining' ? 0 : onTrial * clamp(step, STEP_FACTOR.min, STEP_FACTOR.max);
    return { count: Math.ceil(Math.max(present, toDrain, toTry)), cause: capitalized(this.symptom()) };
  }

  /** Until more instances have helped, the fleet grows only as far as the instances' past throughput explains. */
  private limit(
    { ready, booting }: Sample,
    { ceiling, condition, onTrial, hasFailed, trustedCapacity: known, highestThroughput }: ServiceView,
  ): Bound | undefined {
    if (ceiling !== undefined) return { count: ceiling, cause: 'More instances did not help' };
    if (condition === 'failing') return { count: Math.max(1, ready + booting), cause: capitalized(this.symptom()) };
    if (onTrial === undefined) return undefined;
    const explained = hasFailed
      ? 0
      : Math.ceil((DRAIN.maxFactor * this.rate) / (known ?? (highestThroughput || Infinity)));
    const count = clamp(explained, STEP_FACTOR.max * onTrial, known ? Infinity : MAX_UNCONFIRMED_GROWTH * onTrial);
    return {
      count: Math.max(count, ready + booting),
      cause: `${capitalized(this.symptom())}, and it is not yet known whether more instances help`,
    };
  }

  private symptom(): string {
    const { arrived, served, failed, seconds } = this.window;
    const latency = latencyOf(this.window);
    const errorPercent = Math.round((100 * failed) / (failed + served));
    if (errorPercent >= MIN_REPORTED_ERROR_PERCENT) return `${errorPercent} % of requests get 5xx`;
    if (served < 0.9 * arrived || !latency) {
      return `requests arrive at ${rounded(arrived / seconds)} a second while ${rounded(served / seconds)} are served`;
    }
    const { condition, serviceSeconds } = this.service.view();
    if (condition === 'draining' && latency < PROMPT_FACTOR * (serviceSeconds ?? 0)) return 'an overload is ending';
    return `answers take ${latency < 1 ? `${rounded(1000 * latency)} ms` : `${rounded(latency)} s`}`;
  }
}

function capitalized(text: string): string {
  return text[0].toUpperCase() + text.slice(1);
}
