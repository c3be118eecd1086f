import type { ConsumerSample } from '../messages';
import type { Gate } from './gate';
import type { Pacer } from './pacer';

export interface SamplerSource {
  gate: Gate;
  pacer: Pacer;
  prefetch(): number;
  /** Asks the broker how many messages wait in the queue. */
  ready(): Promise<number>;
  /** The broker has answered. */
  polled(): void;
  sample(sample: ConsumerSample): void;
  failed(error: Error): void;
}

const POLL_MS = 500;
/** The last poll goes out this long before an interval ends, so that the sample need not wait for the broker. */
const LEAD_MS = 20;

/** Measures a consumer over intervals on a fixed grid. A rate is a count over the time that really passed. */
export class Sampler {
  private readonly period: number;
  private since = performance.now();
  private end: number;
  private before = { released: 0, settled: 0, latency: 0 };
  private latency = 0;
  private starved: boolean;
  private polling = false;
  private ended = false;
  private sampleTimer: NodeJS.Timeout | undefined;
  private pollTimer: NodeJS.Timeout | undefined;

  constructor(
    interval: number,
    /** Messages not yet released, in the queue or in the gate, at the last poll. */
    public backlog: number,
    private readonly source: SamplerSource,
  ) {
    this.period = interval * 1000;
    this.end = this.since + this.period;
    this.starved = backlog === 0;
    this.schedule();
  }

  stop(): void {
    this.ended = true;
    clearTimeout(this.sampleTimer);
    clearTimeout(this.pollTimer);
  }

  private schedule(): void {
    clearTimeout(this.pollTimer);
    this.schedulePoll();
    this.sampleTimer = setTimeout(() => this.sample(), Math.ceil(this.end - performance.now()));
  }

  private schedulePoll(): void {
    const untilLast = this.end - Math.min(LEAD_MS, this.period / 2) - performance.now();
    const poll = (): void => {
      if (untilLast > POLL_MS) this.schedulePoll();
      if (!this.polling) this.poll().catch((error: Error) => this.source.failed(error));
    };
    this.pollTimer = setTimeout(poll, Math.max(0, Math.min(untilLast, POLL_MS)));
  }

  private async poll(): Promise<void> {
    const { source } = this;
    this.polling = true;
    const ready = await source.ready();
    this.polling = false;
    if (this.ended) return;
    source.gate.expected = ready;
    this.backlog = ready + source.gate.waiting;
    if (this.backlog === 0) {
      this.starved = true;
      source.pacer.forgive(performance.now());
    }
    source.polled();
  }

  private sample(): void {
    const { source, before, backlog, starved } = this;
    const { gate } = source;
    const now = performance.now();
    // Timers count whole milliseconds, and can fire a fraction of one early.
    if (now < this.end) return void (this.sampleTimer = setTimeout(() => this.sample(), 1));
    // What is due belongs to this interval. What cannot go now is dropped, or it would spoil the next one as well.
    gate.release(now);
    source.pacer.forgive(now);

    const { released, settled, latency } = (this.before = { ...gate.totals });
    const rate = (1000 * (released - before.released)) / (now - this.since);
    this.latency =
      settled > before.settled
        ? (latency - before.latency) / (settled - before.settled)
        : Math.max(this.latency, gate.age(now));
    this.since = now;
    this.end = (now - this.end < this.period / 2 ? this.end : now) + this.period;
    this.starved = backlog === 0;
    this.schedule();
    source.sample({
      payload: rate,
      timestamp: Date.now(),
      consumer: { prefetch: source.prefetch(), inFlight: gate.inFlight, backlog, latency: this.latency, starved },
    });
  }
}
