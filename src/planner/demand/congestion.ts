/**
 * Tells whether a service has more requests than its instances can work on. Two laws give the requests that wait:
 *
 *     Little's law    waiting = in flight − arrivals a second × service time
 *     conservation    arrivals − answers = the growth of the requests in flight, plus the requests that were lost
 *
 * The service time is the lowest latency of the calm service. Until it is known, an instance is assumed to work on one
 * request at a time.
 */
import * as v from 'valibot';
import { amount } from '../../schemas';
import { deviationOf, type Traffic } from './traffic';

/** A shorter wait, in seconds, is the noise of a network or a garbage collector. */
const MIN_WAIT_SECONDS = 0.05;
/** If a smaller share of the arrivals gets no answer, that is an error of measurement. */
const MIN_LOSS_SHARE = 0.02;
/** Fewer answers do not show the service time. */
const MIN_ANSWERS = 5;

export const baselineSchema = v.object({
  serviceSeconds: v.nullable(amount),
  /** The share of requests that are lost however many instances there are. */
  lossShare: amount,
  /** The most requests that one calm instance has worked on at once. */
  concurrency: amount,
});
type Baseline = v.InferOutput<typeof baselineSchema>;

export class CongestionDetector {
  constructor(private readonly baseline: Baseline = { serviceSeconds: null, lossShare: 0, concurrency: 0 }) {}

  get serviceSeconds(): number | null {
    return this.baseline.serviceSeconds;
  }

  get losesRequests(): boolean {
    return this.baseline.lossShare > MIN_LOSS_SHARE;
  }

  /**
   * Whether `factor` times as many requests are in flight as are in service. No request waits at an instance that holds
   * no more than it has worked on before.
   */
  isQueueing(traffic: Traffic, factor: number): boolean {
    const { seconds, arrived, served, instanceSeconds, requestSeconds, cpuSeconds } = traffic;
    const requests = Math.max(arrived, served);
    const inService = requests * (this.serviceSeconds ?? 0);
    const allowed = Math.max(
      factor * Math.max(inService, instanceSeconds),
      inService + requests * MIN_WAIT_SECONDS,
      this.baseline.concurrency * instanceSeconds,
    );
    // A busy CPU makes every answer slower, as in an M/M/1 queue. The CPU's own reading asks for instances then.
    return requestSeconds * (1 - cpuSeconds / seconds) > allowed;
  }

  /** Whether more requests stayed unanswered than can be in service. */
  isLosing(traffic: Traffic, inFlightBefore: number): boolean {
    const { seconds, arrived, served, failed } = traffic;
    const unanswered = arrived - served - (this.isShedding(traffic) ? 0 : failed);
    const inService = (arrived / seconds) * (this.serviceSeconds ?? 0);
    const usualLoss = arrived * this.baseline.lossShare;
    const expected = Math.max(0, inService - inFlightBefore) + usualLoss + MIN_LOSS_SHARE * arrived;
    return unanswered > expected + 3 * deviationOf(2 * Math.min(inService, arrived) + usualLoss);
  }

  /** Takes traffic in which the service was not congested. */
  learn({ served, requestSeconds, instanceSeconds }: Traffic): void {
    const { baseline } = this;
    if (served < MIN_ANSWERS || !requestSeconds) return;
    // A mean of few answers may be low by chance.
    const latency = (requestSeconds / served) * (1 + 1 / deviationOf(served));
    baseline.serviceSeconds = Math.min(baseline.serviceSeconds ?? Infinity, latency);
    const inService = Math.min(requestSeconds, served * baseline.serviceSeconds);
    baseline.concurrency = Math.max(baseline.concurrency, inService / instanceSeconds);
  }

  /** Takes the latency and the losses that more instances did not cure as normal for this service. */
  accept({ arrived, served, requestSeconds }: Traffic): void {
    this.baseline.serviceSeconds = requestSeconds / Math.max(1, served) || null;
    this.baseline.lossShare = Math.max(0, arrived - served) / Math.max(1, arrived);
  }

  save(): Baseline {
    return { ...this.baseline };
  }

  /** An error is an answer and not demand, unless it comes from busy instances that have never served so much. */
  private isShedding({ arrived, served, requestSeconds, instanceSeconds }: Traffic): boolean {
    const { concurrency } = this.baseline;
    const inService = Math.min(requestSeconds, served * (this.serviceSeconds ?? Infinity)) / instanceSeconds;
    return inService > Math.max(1, concurrency) / 2 && inService * arrived > concurrency * served;
  }
}
