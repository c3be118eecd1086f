import type { ConsumerSample } from '../../messages';
import { DeliveryTally } from './tally';
import type { Gate, ReleaseLimits } from './gate';

export interface SamplerSource {
  gate: Gate;
  limits: ReleaseLimits;
  /** Asks the broker how many messages wait in the queue. */
  ready(): Promise<number>;
  /** How many have come from the broker and are not in the flow. */
  waiting(): number;
  /** The broker has answered. */
  polled(): void;
  sample(sample: ConsumerSample): void;
  failed(error: Error): void;
}

const POLL_MS = 500;
/** One more poll goes out this long before an interval ends, so that the sample need not wait for the broker. */
const LEAD_MS = 20;
/** A refusal ends an interval that is this old, but not within this gap of the last one that did. */
const EARLY = { afterMs: 50, gapMs: 250 };

/** Measures a consumer over intervals on a fixed grid. A rate is a count over the time that really passed. */
export class ConsumerSampler {
  tally = new DeliveryTally();
  private readonly period: number;
  private since = performance.now();
  private end: number;
  private shortened = false;
  private lastEarly = -Infinity;
  private latency = 0;
  private starved: boolean;
  private polling = false;
  private ended = false;
  private sampleTimer: NodeJS.Timeout | undefined;
  private leadTimer: NodeJS.Timeout | undefined;
  private readonly pollTimer = setInterval(() => this.poll(), POLL_MS);

  constructor(
    interval: number,
    /** Messages not yet released, in the queue or in the line, at the last poll. */
    public backlog: number,
    private readonly source: SamplerSource,
  ) {
    this.period = interval * 1000;
    this.end = this.since + this.period;
    this.starved = backlog === 0;
    this.schedule();
  }

  /** Ends the present interval when it is this long, unless it would end before. */
  shorten(seconds: number): void {
    const end = this.since + Math.max(EARLY.afterMs, 1000 * seconds);
    if (end >= this.end || this.ended) return;
    this.end = end;
    this.shortened = true;
    this.schedule();
  }

  /** A controller should hear of a refusal soon. */
  refused(now: number): void {
    if (this.tally.results.refused > 1) return;
    const earliest = Math.max(now, this.lastEarly + EARLY.gapMs);
    this.shorten((earliest - this.since) / 1000);
    this.lastEarly = this.end;
  }

  stop(): void {
    this.ended = true;
    clearTimeout(this.sampleTimer);
    clearTimeout(this.leadTimer);
    clearInterval(this.pollTimer);
  }

  private schedule(): void {
    const left = Math.max(0, this.end - performance.now());
    clearTimeout(this.sampleTimer);
    clearTimeout(this.leadTimer);
    this.sampleTimer = setTimeout(() => this.sample(), Math.ceil(left));
    if (!this.shortened) this.leadTimer = setTimeout(() => this.poll(), Math.max(left / 2, left - LEAD_MS));
  }

  private poll(): void {
    const { source } = this;
    if (this.polling) return;
    this.polling = true;
    source.ready().then(
      (ready) => this.polled(ready),
      (error: Error) => this.ended || source.failed(error),
    );
  }

  private polled(ready: number): void {
    const { source } = this;
    this.polling = false;
    if (this.ended) return;
    source.gate.expected = ready;
    this.backlog = ready + source.waiting();
    if (this.backlog === 0) {
      this.starved = true;
      source.limits.pacer.dropOverdue(performance.now());
    }
    source.polled();
  }

  private sample(): void {
    const { source, tally, backlog, starved } = this;
    const { gate, limits } = source;
    const now = performance.now();
    // Timers count whole milliseconds, and can fire a fraction of one early.
    if (now < this.end) return void (this.sampleTimer = setTimeout(() => this.sample(), 1));
    // What is due belongs to this interval. What cannot go now is dropped, or it would spoil the next one as well.
    gate.release(now);
    if (!this.shortened) limits.pacer.dropOverdue(now);

    const seconds = (now - this.since) / 1000;
    const onGrid = !this.shortened && now - this.end < this.period / 2;
    this.latency = tally.meanLatency ?? Math.max(this.latency, gate.age(now));
    this.tally = new DeliveryTally();
    this.since = now;
    this.end = (onGrid ? this.end : now) + this.period;
    this.shortened = false;
    this.starved = backlog === 0;
    this.schedule();

    source.sample({
      payload: tally.released / seconds,
      timestamp: Date.now(),
      consumer: {
        prefetch: limits.prefetch,
        inFlight: gate.inFlight.size,
        backlog,
        latency: this.latency,
        starved,
        seconds,
        ...tally.summary(),
        ...(limits.breaker.outage && { down: true }),
      },
    });
  }
}
