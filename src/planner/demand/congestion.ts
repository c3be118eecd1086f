/**
 * Tells whether a service has more requests than its instances can carry, by two laws:
 *
 *     conservation    arrivals − answers = the growth of what waits, plus what was dropped
 *     Little's law    requests in service = rate × service time, and any others in flight are waiting
 *
 * The service time is the lowest latency so far. That may include waiting, if the service has always been crowded. Until
 * it is proven not to, an instance is suspected of working on one request at a time.
 */
import * as v from 'valibot';
import { amount } from '../schema';
import { chanceIn, latencyOf, type Traffic } from './traffic';

/** Requests are waiting when this many times as many are in flight as are in service. */
const CROWDED_FACTOR = 2;
/** A wait of fewer seconds than this is the noise of a network or a garbage collector. */
const MIN_WAIT_SECONDS = 0.05;
/** Arrivals and answers that differ by less than this share are equal. */
const BALANCE_SHARE = 0.02;
/** The service time is a mean of this many answers. */
const LATENCY_ANSWERS = { min: 5, max: 100 };
/** A load within this factor of one that was carried is not a new load. */
const NEW_LOAD_FACTOR = 1.15;
/** An instance that has a request for less than this share of the time does not fail requests because it is full. */
const BUSY_SHARE = 0.5;

/**
 * - `overloaded`: fewer requests are served than arrive.
 * - `queueing`: as many are served as arrive, but they wait. Clients that each wait for an answer cause this.
 * - `draining`: requests wait, but their number falls.
 * - `failing`: no request waits, and most get an error.
 */
export type Condition = 'calm' | 'overloaded' | 'queueing' | 'draining' | 'failing';

export const congestionSchema = v.object({
  serviceSeconds: v.nullable(amount),
  isProven: v.boolean(),
  /** The share of requests that are lost however many instances there are. */
  lossShare: amount,
  /** The most requests that one instance has worked on at once, as a mean over a calm window. */
  carried: amount,
});
type Learned = v.InferOutput<typeof congestionSchema>;

export class CongestionDetector {
  private recent = { answers: 0, latency: 0 };
  private inFlightBefore = 0;
  /** The fewest requests in flight since they began to wait, or 0 if none waits. */
  private lowestInCrowd = 0;

  constructor(
    private readonly learned: Learned = { serviceSeconds: null, isProven: false, lossShare: 0, carried: 0 },
  ) {}

  /** Seconds that a request takes at its best, if that is known. */
  get serviceSeconds(): number | null {
    return this.learned.serviceSeconds;
  }

  get isProven(): boolean {
    return this.learned.isProven;
  }

  /** `isWorthATrial`: more instances could be tried, and the present instances are not known to have room. */
  diagnose(window: Traffic, isWorthATrial: boolean): Condition {
    const { learned, inFlightBefore, lowestInCrowd: lowest } = this;
    const { seconds, arrived, served, failed, requestSeconds, responseSeconds, instanceSeconds } = window;
    this.learnServiceTime(window);
    const isLosing = this.isLosing(window);
    const inFlight = requestSeconds / seconds;
    this.inFlightBefore = inFlight;
    this.lowestInCrowd = isLosing ? inFlight : 0;
    if (isLosing) return 'overloaded';

    const isSuspect = !learned.isProven && crowding(window, 0) > 1;
    if (this.isSlow(window) || (isSuspect && isWorthATrial && inFlightBefore)) {
      // The number that waits also moves by chance, but then it seldom reaches a new low.
      const isShrinking =
        served + failed > (1 + BALANCE_SHARE) * arrived + Math.sqrt(inFlight) ||
        inFlight < (1 - BALANCE_SHARE) * lowest;
      this.lowestInCrowd = lowest && !isShrinking ? Math.min(lowest, inFlight) : inFlight;
      return isShrinking ? 'draining' : 'queueing';
    }
    if (failed > served + chanceIn(served)) return 'failing';
    // A crowd that came at the end of the first window would pass for calm.
    if (inFlightBefore && learned.serviceSeconds !== null && requestSeconds <= instanceSeconds) learned.isProven = true;
    const inService = Math.min(responseSeconds, served * (learned.serviceSeconds ?? 0));
    if (learned.isProven) learned.carried = Math.max(learned.carried, inService / instanceSeconds);
    return 'calm';
  }

  /** However long the answers take, no request waits at an instance that holds no more than it has carried before. */
  isSlow(window: Traffic): boolean {
    const { serviceSeconds, carried } = this.learned;
    const isFuller = window.requestSeconds > NEW_LOAD_FACTOR * carried * window.instanceSeconds;
    return isFuller && crowding(window, serviceSeconds ?? Infinity) > 1;
  }

  /** Takes what more instances did not cure as normal for this service. */
  acceptWaits({ requestSeconds, served, arrived }: Traffic): void {
    Object.assign(this.learned, { serviceSeconds: requestSeconds / Math.max(1, served, arrived), isProven: true });
    this.recent.answers = 0;
  }

  acceptLoss(share: number): void {
    this.learned.lossShare = share;
  }

  save(): Learned {
    return { ...this.learned };
  }

  private isLosing(window: Traffic): boolean {
    const { seconds, arrived, served, failed, instanceSeconds } = window;
    const { lossShare, carried, serviceSeconds, isProven } = this.learned;
    // An error is an answer, and no sign of demand, unless it comes from busy instances under a new load.
    const servedAtOnce = window.responseSeconds / instanceSeconds;
    const isBusy = servedAtOnce > Math.max(BUSY_SHARE, carried / NEW_LOAD_FACTOR);
    const isShedding = isBusy && (servedAtOnce * arrived) / served > NEW_LOAD_FACTOR * carried;
    const unanswered = arrived - served - (isShedding ? 0 : failed);

    // When the rate rises, more requests are in service, and those are not lost.
    const latency = serviceSeconds ?? (latencyOf(window) || (window.requestSeconds && seconds));
    const inService = (arrived / seconds) * (isProven ? latency : Math.min(latency, Math.max(1, seconds / 2)));
    const filling = Math.max(0, inService - this.inFlightBefore);
    const chance = chanceIn((4 * Math.min(1, latency / seconds) + lossShare) * arrived);
    return unanswered > filling + chance + (BALANCE_SHARE + lossShare) * arrived;
  }

  private learnServiceTime(window: Traffic): void {
    const { learned, recent } = this;
    if (!window.responseSeconds) return;
    recent.answers = Math.min(recent.answers + window.served, LATENCY_ANSWERS.max);
    recent.latency += (latencyOf(window) - recent.latency) * Math.min(1, window.served / recent.answers);
    if (recent.answers < LATENCY_ANSWERS.min) return;
    // A mean of few answers may be low by chance.
    const margin = 2 / Math.sqrt(recent.answers) - 2 / Math.sqrt(LATENCY_ANSWERS.max);
    learned.serviceSeconds = Math.min(learned.serviceSeconds ?? Infinity, recent.latency * (1 + margin));
  }
}

/** The requests in flight, over the most that a calm service with this service time would have. */
export function crowding(window: Traffic, serviceSeconds: number): number {
  const { seconds, arrived, served, instanceSeconds, requestSeconds, cpuSeconds } = window;
  const requests = Math.max(arrived, served);
  const inService = (requests + chanceIn(requests) / 2) * serviceSeconds;
  const allowed = Math.max(
    CROWDED_FACTOR * Math.max(inService, instanceSeconds),
    inService + requests * MIN_WAIT_SECONDS,
  );
  // A busy CPU stretches every answer, as in an M/M/1 queue. The CPU's own reading asks for instances then.
  return (requestSeconds * (1 - cpuSeconds / seconds)) / allowed;
}
