import type { ConsumerSample } from '../messages';
import { Turns } from '../turns';
import { waitUntil, type CancelTimer, type Clock } from './clock';
import { Dispatcher, type DispatcherOptions, type Flow } from './dispatcher';
import type { Job } from './job';
import type { RetryProgress } from './retries';
import { Sampler } from './sampler';
import type { Obstacles } from './scheduler';
import type { Counts, FailedMessage, Source } from './source';
import type { Totals } from './tally';

export interface EngineOptions extends DispatcherOptions {
  /** Seconds between samples. */
  interval: number;
  /** Sample the backlog, and take no message. */
  observe: boolean;
}

/** A consumer's condition at one moment, for its status and its metrics. */
export interface Progress extends Obstacles, RetryProgress, Omit<Counts, 'ready'> {
  prefetch: number;
  /** Releases a second that are allowed at present. */
  rate: number;
  inFlight: number;
  backlog: number;
  /** The job that has been in the flow longest, and the seconds since its ack timeout began. */
  oldest: { job: Job; seconds: number } | undefined;
  /** Jobs that cannot move fill the largest window, and hold up the rest of the queue. */
  isFull: boolean;
}

export interface EngineListener {
  /** Also while the source is disconnected, when `consumer.connected` is false. */
  sample(sample: ConsumerSample): void;
  /** Twice a second or more, while connected. */
  progress(progress: Progress): void;
  /** `isFirst` is false while the attempts of one outage keep failing. */
  disconnected(error: Error, isFirst: boolean): void;
}

const TICK_MS = 500;
/**
 * How long the work in flight has to finish: at a stop, when the source needs its deliveries back, and at the end of a
 * pause. In the last case a client that has just reconnected may still complete what it had taken.
 */
const GRACE_MS = { stop: 2000, recall: 60_000, resume: 1000 };
/** How long a stop waits for the source to confirm retries. Node-RED gives a node 15 s to close. */
const STORING_GRACE_MS = 2000;

/** Consumes from a source: it starts, pauses and stops the dispatcher, and measures what that does. */
export class Engine {
  private readonly dispatcher: Dispatcher;
  private readonly sampler: Sampler;
  private link: 'stopped' | 'connecting' | 'connected' | 'draining' | 'disconnected' = 'stopped';
  private pause: 'none' | 'paused' | 'resuming' = 'none';
  /** Starts and stops take turns. */
  private readonly turns = new Turns();
  private cancelTick: CancelTimer | undefined;
  private isCounting = false;
  private backlog = 0;
  private starved = true;
  private latency = 0;
  private nextSample: number | undefined;
  private hasNewCommand = false;

  constructor(
    private readonly source: Source,
    flow: Flow,
    private readonly options: EngineOptions,
    private readonly clock: Clock,
    private readonly listener: EngineListener,
  ) {
    const prefetch = options.observe ? 0 : options.prefetch;
    this.dispatcher = new Dispatcher(source, flow, { ...options, prefetch }, clock);
    this.dispatcher.setLimits({});
    this.sampler = new Sampler(options.interval, clock, {
      count: () => this.count(),
      sample: (seconds, isShortened, now) => this.sample(seconds, isShortened, now),
    });
    this.dispatcher.tally.onRefusal((now) => this.sampler.refused(now));
  }

  get totals(): Totals {
    return this.dispatcher.tally.totals;
  }

  start(): void {
    void this.turns.run(() => {
      this.probeNow();
      if (this.link !== 'stopped') return;
      this.link = 'connecting';
      this.startSampling();
      this.tick();
      this.source.subscribe({
        connected: () => this.connected(),
        disconnected: (error) => this.disconnected(error),
        recall: () => this.drain(GRACE_MS.recall),
        received: (delivery) => this.link === 'stopped' || this.dispatcher.receive(delivery),
      });
    });
  }

  stop(): void {
    void this.turns.run(() => this.leave(GRACE_MS.stop).then(() => this.source.unsubscribe()));
  }

  close(): Promise<void> {
    return this.turns.run(() => this.leave(0).then(() => this.source.close()));
  }

  /** Somebody may have repaired the cause of an outage, so the next probe does not wait. */
  probeNow(): void {
    this.dispatcher.scheduler.probeNow();
    this.dispatcher.release();
  }

  setPrefetch(prefetch: number): void {
    if (!this.options.observe) this.dispatcher.setLimits({ prefetch });
  }

  /** For all jobs together. 0 pauses, and `null` leaves only the rate limit of the options. */
  setRateLimit(limit: number | null): void {
    this.dispatcher.setLimits({ rate: limit ?? Infinity });
  }

  /** A controller has set the limits. A controller that reacts to refusals gives the seconds until its next sample. */
  commanded(nextSample: number | undefined): void {
    this.hasNewCommand = true;
    this.nextSample = nextSample;
    this.dispatcher.setLimits({ isControlled: nextSample !== undefined });
    if (nextSample !== undefined) this.sampler.shorten(nextSample);
  }

  /** The destination of the work is away. Nothing is released, and nothing times out. */
  suspend(): void {
    this.pause = 'paused';
    this.updateGate();
  }

  /** The destination has answered after all. The pause ends, and no delivery is sent again. */
  proceed(): void {
    this.pause = 'none';
    this.updateGate();
  }

  /** The destination is back. The deliveries that are still in the flow are assumed lost, and are sent again first. */
  async resume(): Promise<void> {
    const { dispatcher, clock } = this;
    const since = clock.now();
    this.pause = 'resuming';
    this.updateGate();
    await waitUntil(clock, () => !dispatcher.load.inFlight, GRACE_MS.resume);
    if (this.pause !== 'resuming') return;
    dispatcher.redeliver(since);
    this.proceed();
  }

  /** The messages that wait here, unsettled, for their next attempt. */
  delayed(): FailedMessage[] {
    const { clock } = this;
    return this.dispatcher.retries.list(clock.now()).map(({ job, failure, left }) => ({
      ...failure,
      id: '',
      message: job.delivery.message,
      timestamp: 1000 * Math.round((clock.timeOfDay() + left) / 1000),
    }));
  }

  private connected(): void {
    if (!this.cancelTick) return;
    if (this.link !== 'draining') this.startSampling();
    this.link = 'connected';
    this.dispatcher.scheduler.dropOverdue(this.clock.now());
    this.updateGate();
    this.count();
  }

  private disconnected(error: Error): void {
    const isFirst = this.link !== 'disconnected';
    this.dispatcher.clear();
    if (!this.cancelTick) return;
    this.link = 'disconnected';
    this.updateGate();
    this.listener.disconnected(error, isFirst);
  }

  private async leave(graceMs: number): Promise<void> {
    this.cancelTick?.();
    this.cancelTick = undefined;
    this.sampler.stop();
    await this.drain(graceMs);
    this.link = 'stopped';
    this.dispatcher.clear(true);
  }

  /** Releases no more, lets the work in flight finish, and forgets the rest. */
  private async drain(graceMs: number): Promise<void> {
    const { dispatcher, clock } = this;
    this.link = 'draining';
    this.updateGate();
    const isOver = (): boolean => this.link !== 'draining';
    await waitUntil(clock, () => isOver() || !dispatcher.load.inFlight, graceMs);
    await waitUntil(clock, () => isOver() || !dispatcher.retries.storingCount, STORING_GRACE_MS);
    if (!isOver()) dispatcher.clear();
  }

  private updateGate(): void {
    this.dispatcher.setOpen(this.link === 'connected' && this.pause === 'none');
  }

  private tick(): void {
    this.cancelTick = this.clock.after(TICK_MS, () => this.tick());
    this.dispatcher.tick(this.clock.now(), this.pause !== 'none');
    this.count();
  }

  private count(): void {
    if (this.link !== 'connected' || this.isCounting) return;
    this.isCounting = true;
    this.source.counts().then(
      (counts) => this.counted(counts),
      // The source reports its own failure, through `disconnected`.
      () => (this.isCounting = false),
    );
  }

  private counted(counts: Counts): void {
    this.isCounting = false;
    if (this.link !== 'connected') return;
    const { dispatcher } = this;
    const { scheduler, retries } = dispatcher;
    const now = this.clock.now();
    dispatcher.expect(counts.ready);
    const { prefetch, inFlight, waiting, oldest, isFull } = dispatcher.load;
    this.backlog = counts.ready + waiting;
    if (this.backlog === 0) {
      this.starved = true;
      scheduler.dropOverdue(now);
    }
    this.listener.progress({
      ...scheduler.obstacles(now),
      ...retries.progress(now),
      ...{ retrying: counts.retrying, parked: counts.parked, backlog: this.backlog },
      ...{ prefetch, inFlight, isFull, rate: scheduler.rate },
      oldest: oldest && { job: oldest, seconds: (now - oldest.aliveAt) / 1000 },
    });
  }

  private startSampling(): void {
    this.dispatcher.tally.endInterval();
    this.starved = false;
    this.sampler.start();
    if (this.nextSample !== undefined) this.sampler.shorten(this.nextSample);
  }

  private sample(seconds: number, isShortened: boolean, now: number): void {
    const { dispatcher, backlog, hasNewCommand } = this;
    const { scheduler, tally } = dispatcher;
    // Releases that are due count in this interval. Those that cannot go now are not made up in the next interval.
    scheduler.reconsiderTurn();
    dispatcher.release(now);
    if (!isShortened) scheduler.dropOverdue(now);

    const { released, meanLatency, fields } = tally.endInterval();
    const { prefetch, inFlight, oldest } = dispatcher.load;
    const connected = this.link === 'connected' || this.link === 'draining';
    const { limitedByKey } = this.options;
    const paused = this.pause !== 'none';
    const starved = this.starved || paused || this.link !== 'connected';
    const down = paused || (!limitedByKey && !!scheduler.obstacles(now).outage);
    this.latency = meanLatency ?? Math.max(this.latency, oldest ? now - oldest.releasedAt : 0);
    this.starved = backlog === 0;
    this.hasNewCommand = false;

    const state = { prefetch, inFlight, backlog, latency: this.latency, starved, seconds, ...fields };
    this.listener.sample({
      payload: released / seconds,
      timestamp: this.clock.timeOfDay(),
      consumer: {
        ...state,
        connected,
        commanded: hasNewCommand,
        ...(down && { down }),
        ...(limitedByKey && { limitedByKey }),
      },
    });
  }
}
