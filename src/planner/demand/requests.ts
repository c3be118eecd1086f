/**
 * Demand from the requests of a service:
 *
 *     load = arrivals a second / what one instance can serve
 *
 * A calm service gets the load plus a reserve for random arrivals. A congested service gets one and a half times the load.
 * That works off the queue, and it also finds clients that wait for each answer and would send more to a larger fleet.
 */
import { hasWork, type Sample } from '../../scaling/sample';
import { rounded } from '../../scaling/words';
import { clamp } from '../../values';
import { ArrivalRate } from './arrival-rate';
import { BUSY_CPU, FULL_CPU } from './cpu';
import { ServiceModel, type Congested, type LearnedService } from './service-model';
import {
  isBalanced,
  isFallingBehind,
  latencyOf,
  NO_TRAFFIC,
  sum,
  throughputOf,
  trafficOf,
  type Traffic,
} from './traffic';
import { hasJumped, type Demand, type DemandEstimator, type Timing } from './types';

/** The service is judged on windows of at least this many seconds. */
const WINDOW_SECONDS = 4.5;
/** Square-root staffing: n requests in service at random times need about n + this × √n places. */
const STAFFING_FACTOR = { toAdd: 0.5, toKeep: 0.8 };
/** A service that refuses what it cannot serve at once gets this many times the reserve. In simulation it then loses under 5 %. */
const SHEDDING_RESERVE = 2.5;
/** The count of a congested fleet over its load. A smaller step would be too small for a trial to judge. */
const CONGESTION_FACTOR = 1.5;
/** The wait is long when this many times as many requests are in flight as are in service. */
const LONG_WAIT_FACTOR = 4;
/** The factors by which a congested fleet may grow: to try more instances, to try again, and as far as its answers explain. */
const MAX_GROWTH = { step: 2, retry: CONGESTION_FACTOR, explained: 8 };

type Bounds = Pick<Demand, 'atLeast' | 'atMost' | 'warning'>;

export class RequestDemand implements DemandEstimator {
  private readonly service: ServiceModel;
  private readonly arrivals = new ArrivalRate();
  /** The window that is being filled, and the last whole window. */
  private open = NO_TRAFFIC;
  private window = NO_TRAFFIC;
  private readyBefore: number | undefined;

  /** `stated` is the user's figure for the requests a second that one instance can serve. */
  constructor(
    private readonly stated: number | undefined,
    learned?: LearnedService,
  ) {
    this.service = new ServiceModel(learned);
  }

  estimate(sample: Sample, { elapsed, interval }: Timing): Demand {
    const { ready, requests } = sample;
    // The length of the first sample is not known, but it is longer than its answers took. The first rates after a silence
    // were measured over about one interval.
    const firstSeconds = clamp((3 * (requests?.latency ?? 0)) / 1000, 1, interval);
    const traffic = trafficOf(sample, this.readyBefore === undefined ? firstSeconds : Math.min(elapsed, 2 * interval));
    const capacityBefore = this.capacity();
    this.observe(sample, traffic);
    const capacity = this.capacity();
    // One request that wakes a fleet 5 ms after a sample is not 200 a second.
    const seconds = ready ? traffic.seconds : Math.max(traffic.seconds, interval);
    const rate = this.arrivals.update(Math.max(0, traffic.arrived - traffic.failed), seconds);

    const { value } = this.service.capacity;
    return {
      load: capacity ? rate / capacity : 0,
      capacity: 1,
      queues: true,
      unprovenInstances: capacity || !rate || sample.cpu >= BUSY_CPU ? undefined : Math.min(ready, rate / value),
      idle: !hasWork(sample) && !requests?.served,
      rescaled: hasJumped(capacityBefore, capacity),
      ...(ready > 0 && this.bounds(sample, rate)),
    };
  }

  save(): LearnedService {
    return this.service.save();
  }

  private capacity(): number | null {
    const { capacity } = this.service;
    return this.stated ?? (capacity.isMeasured ? capacity.value : null);
  }

  private observe({ ready, max, shadow }: Sample, traffic: Traffic): void {
    const { readyBefore = ready } = this;
    this.readyBefore = ready;
    // Requests that were held during a cold start say nothing about the instance that then answered them.
    if (!ready || !readyBefore) return;
    this.open = sum(this.open, traffic, Number(ready === readyBefore));
    if (this.open.seconds < WINDOW_SECONDS) return;
    [this.window, this.open] = [this.open, NO_TRAFFIC];
    this.service.learn(this.window, ready, ready < max && !shadow && !this.stated);
  }

  private bounds(sample: Sample, rate: number): Bounds {
    const { state } = this.service;
    if (state.name === 'calm') return rate ? this.calmBounds(sample, rate) : {};
    if (state.name === 'congested' && state.verdict !== 'failed') return this.trialBounds(sample, rate, state);
    const symptom = this.symptom();
    const held =
      state.name === 'failing'
        ? { count: sample.ready + sample.booting, cause: capitalized(symptom) }
        : { count: state.count, cause: 'More instances did not help' };
    const isHarmful = state.name === 'failing' || state.isHarmful;
    const warning = `check the service and its database: more instances do not help, and ${symptom}`;
    return { atLeast: held, atMost: held, warning: isHarmful ? warning : undefined };
  }

  private calmBounds({ cpu, ready, booting }: Sample, rate: number): Bounds {
    const capacity = this.capacity();
    if (!capacity) {
      const count = Math.min(ready, Math.ceil(rate / this.service.capacity.value - 1e-9));
      const cause = 'It is not yet known how many requests one instance can serve';
      return cpu >= BUSY_CPU ? {} : { atLeast: { count, cause } };
    }
    const inService = Math.max(1, rate * (this.service.detector.serviceSeconds ?? Infinity));
    const reserve = (this.service.shedsLoad ? SHEDDING_RESERVE : 1) / Math.sqrt(inService);
    const staffed = (factor: number): number => Math.ceil((rate / capacity) * (1 + factor * reserve) - 1e-9);
    const count = clamp(ready + booting, staffed(STAFFING_FACTOR.toAdd), staffed(STAFFING_FACTOR.toKeep));
    const cause = `Requests arrive at ${rounded(rate)} a second, and an instance serves about ${rounded(capacity)}`;
    return { atLeast: { count, cause } };
  }

  private trialBounds({ cpu, ready, booting }: Sample, rate: number, state: Congested): Bounds {
    const { window } = this;
    const helps = state.verdict === 'helps' && state.count === ready;
    const present = Math.max(ready + booting, state.count);
    const countAt = (capacity: number): number => Math.ceil((CONGESTION_FACTOR * rate) / capacity) || 0;
    const isMeasured = state.full.served > 0;
    const { full, fullest } = isMeasured ? state : { full: window, fullest: window };

    // Clients that wait for each answer are all served, so only the length of their wait tells how much is missing.
    const isWaitLong = isBalanced(window) && this.service.detector.isQueueing(window, LONG_WAIT_FACTOR);
    const step = isWaitLong ? MAX_GROWTH.step * ready : ready + 1;
    const wanted = Math.max(helps ? step : 0, countAt(throughputOf(full)));

    const known = this.capacity();
    const explained = countAt(known ?? Math.max(throughputOf(fullest, 1), this.service.capacity.value));
    const mayJump = helps && (isMeasured || cpu >= FULL_CPU);
    const jumpLimit = known ? explained : Math.min(explained, mayJump ? MAX_GROWTH.explained * ready : 0);
    const stepLimit = helps ? Math.ceil((state.isRetry ? MAX_GROWTH.retry : MAX_GROWTH.step) * ready) : 0;
    const growthLimit = Math.max(stepLimit, state.isRetry ? 0 : jumpLimit);
    // A fleet whose queue is draining is large enough for now. It only follows a load that rises.
    const limit = Math.max(present, Math.min(growthLimit, state.isEasing ? explained : Infinity));

    const cause = capitalized(this.symptom());
    return {
      atLeast: cpu >= FULL_CPU ? undefined : { count: clamp(wanted, present, limit), cause },
      atMost: { count: limit, cause: `${cause}, and it is not yet known whether more instances help` },
    };
  }

  private symptom(): string {
    const { window } = this;
    const { detector } = this.service;
    const { arrived, served, failed, seconds, requestSeconds, instanceSeconds } = window;
    const errorPercent = Math.round((100 * failed) / (failed + served));
    if (errorPercent > 1) return `${errorPercent} % of requests get 5xx`;
    if (isFallingBehind(window) || !requestSeconds) {
      return `requests arrive at ${rounded(arrived / seconds)} a second while ${rounded(served / seconds)} are served`;
    }
    if (!detector.isQueueing(window, CONGESTION_FACTOR)) return 'an overload is ending';
    if (detector.serviceSeconds === null)
      return `each instance holds ${rounded(requestSeconds / instanceSeconds)} requests, which may be waiting`;
    const latency = latencyOf(window);
    return `answers take ${latency < 1 ? `${rounded(1000 * latency)} ms` : `${rounded(latency)} s`}`;
  }
}

function capitalized(text: string): string {
  return text[0].toUpperCase() + text.slice(1);
}
