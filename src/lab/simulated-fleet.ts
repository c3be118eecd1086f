import { join } from '../runtime/listeners';
import { NarrowedLimits, type Limits } from '../fleet/limits';
import type { Fleet, FleetEvent, FleetWatcher } from '../fleet/types';
import type { FleetSample, FleetState } from '../messages';
import { clamp } from '../values';
import { FleetModel, type FleetModelOptions } from './fleet-model';
import type { Driver, Observer, Run, RequestTally } from './load/driver';
import { levelAt } from './load/profiles';
import { Pace, type LockStep, type Speed } from './pace';

export interface SimulatedFleetOptions extends FleetModelOptions {
  speed: Speed;
}

interface Playing extends Run {
  observer: Observer;
  /** Simulated seconds at the next step, and whether a sample has gone out. */
  seconds: number;
  sampled: boolean;
  over: boolean;
  sums: { offered: number; served: number; milliseconds: number };
  end(error?: Error): void;
}

/** Seconds in a step while no monitor sets it. */
const UNWATCHED_STEP = 1;

/**
 * The fleet model behind the interface of a real fleet. Each run of a load starts it afresh from its seed. Between runs
 * it idles at its set speed, or stands still if it is in lock step.
 */
export class SimulatedFleet implements Fleet, Driver, LockStep {
  started = false;
  readonly routers = new Set<never>();
  private readonly limits: NarrowedLimits;
  private readonly pace: Pace;
  private readonly watchers = new Set<{ interval: number; watcher: FleetWatcher; due: number }>();
  private readonly listeners = new Set<(event: FleetEvent) => void>();
  private model: FleetModel | undefined;
  private instances: FleetState['instances'] = [];
  private born = 0;
  private time = 0;
  private playing: Playing | undefined;
  private latest: FleetSample | undefined;

  constructor(private readonly options: SimulatedFleetOptions) {
    const plant = {
      stepSeconds: () => this.stepSeconds(),
      step: () => this.step(),
      stalled: (error: Error) => this.playing?.end(error),
    };
    this.limits = new NarrowedLimits(options);
    this.pace = new Pace(options.speed, plant, 'allocator');
  }

  get wanted(): number {
    return this.instances.length;
  }

  state(): FleetState {
    const { min, max } = this.limits;
    const { bootSeconds } = this.options;
    const counts = this.model?.state() ?? { ready: 0, booting: 0, draining: 0, bootSeconds };
    return { ...counts, min, max, instances: this.instances.map((instance) => ({ ...instance })) };
  }

  start(): void {
    if (!this.started) this.begin();
  }

  stop(): void {
    this.playing?.end();
    this.pace.stop();
    [this.started, this.model, this.latest] = [false, undefined, undefined];
    this.follow();
  }

  resize(count: number): void {
    this.model?.resize(clamp(count, this.limits.min, this.limits.max));
    this.follow();
  }

  narrow(source: object, limits: Partial<Limits> | undefined): void {
    this.limits.narrow(source, limits);
    this.resize(this.wanted);
  }

  replace(): void {
    throw new Error('Simulated instances are all alike, and none can be replaced');
  }

  proceed(timestamp: number): void {
    this.pace.proceed(timestamp);
  }

  sample(): Promise<FleetSample | undefined> {
    const { latest } = this;
    this.latest = undefined;
    return Promise.resolve(structuredClone(latest));
  }

  watch(interval: number, watcher: FleetWatcher): () => void {
    if (!this.playing) watcher.waiting(this.started ? 'waiting for a load' : 'the fleet is stopped');
    return join(this.watchers, { interval, watcher, due: 0 });
  }

  onEvent(listener: (event: FleetEvent) => void): () => void {
    return join(this.listeners, listener);
  }

  /** Its events tell of every change. */
  onChange(): () => void {
    return () => {};
  }

  /** Its instances print nothing. */
  onOutput(): () => void {
    return () => {};
  }

  /** Its instances have no address to route to. */
  attach(): () => void {
    return () => {};
  }

  close(): Promise<void> {
    this.listeners.clear();
    this.stop();
    return Promise.resolve();
  }

  drive(run: Run, observer: Observer, signal: AbortSignal): Promise<RequestTally> {
    if (this.playing) return Promise.reject(new Error('another load node is driving this fleet'));
    return new Promise((resolve, reject) => {
      const sums = { offered: 0, served: 0, milliseconds: 0 };
      const abort = (): void => playing.end();
      const end = (error?: Error): void => {
        signal.removeEventListener('abort', abort);
        this.playing = undefined;
        if (this.options.speed === 'lockstep') this.pace.stop();
        if (error) return reject(error);
        const [requests, failed] = [Math.round(sums.offered), this.failedOf(sums)];
        const response = sums.served ? sums.milliseconds / sums.served : null;
        resolve({ seconds: playing.seconds, requests, failed, response });
      };
      const playing: Playing = { ...run, observer, seconds: 0, sampled: false, over: false, sums, end };
      signal.addEventListener('abort', abort);
      this.playing = playing;
      this.begin();
    });
  }

  private begin(): void {
    const { options } = this;
    this.started = true;
    this.model = undefined;
    this.follow();
    this.time = Math.max(this.time, Date.now());
    this.model = new FleetModel({ ...options, initial: clamp(options.initial, options.min, options.max) });
    this.model.step(this.time, 0);
    this.follow();
    for (const watching of this.watchers) watching.due = 0;
    if (this.playing || options.speed !== 'lockstep') this.pace.start();
  }

  /** A message that no worker has taken is still in its queue, and has not failed. */
  private failedOf({ offered, served }: Playing['sums']): number {
    return this.options.workload === 'queue' ? 0 : Math.max(0, Math.round(offered - served));
  }

  private stepSeconds(): number {
    return this.watchers.size ? Math.min(...[...this.watchers].map(({ interval }) => interval)) : UNWATCHED_STEP;
  }

  private step(): void {
    const { model, playing } = this;
    // A run ends a step after its last sample, so that the answer to that sample never reaches the next run.
    if (playing?.over) return playing.end();
    if (!model) return;
    const seconds = this.stepSeconds();
    const level = playing ? levelAt(playing.load, playing.seconds) : 0;
    const sample = model.step((this.time += seconds * 1000), level);
    this.follow();
    if (playing) this.advance(playing, seconds, level, model, sample);
    if (sample) this.emit(sample, model, !!playing?.over);
  }

  private advance(playing: Playing, step: number, level: number, model: FleetModel, sample?: FleetSample): void {
    const { load, sums } = playing;
    const seconds = load.repeat ? step : Math.min(step, load.seconds - playing.seconds);
    const { offered, served, latency = 0 } = model.actual.requests;
    const warmup = playing.seconds < (playing.warmupSeconds ?? 0);
    const counted = warmup ? 0 : seconds;
    sums.offered += offered * counted;
    sums.served += served * counted;
    sums.milliseconds += served * counted * latency;
    playing.observer.progress(playing.seconds, level, this.failedOf(sums));
    playing.over = seconds < 1e-9;
    playing.seconds += seconds;
    if (!sample) return;
    Object.assign(
      sample,
      !load.repeat && { run: playing.name, load: playing.description },
      warmup && { warmup },
      !playing.sampled && { reset: true },
      playing.over && { complete: true },
    );
    playing.sampled = true;
  }

  private emit(sample: FleetSample, model: FleetModel, last: boolean): void {
    const { timestamp } = sample;
    const cpu = sample.fleet.queue ? model.actual.cpu : sample.payload;
    Object.assign(sample.fleet, { min: this.limits.min, max: this.limits.max });
    sample.fleet.instances = this.instances.map(({ id, state }) =>
      state === 'ready' ? { id, state, cpu } : { id, state },
    );
    if (this.options.metricDelay || model.actual.work || !model.ready) sample.actual = model.actual;
    this.latest = { ...sample };
    const due = [...this.watchers].filter((watching) => last || timestamp >= watching.due);
    if (due.length) this.pace.expect(timestamp);
    for (const [index, watching] of due.entries()) {
      watching.due = timestamp + watching.interval * 1000 - 1e-3;
      watching.watcher.sample(index < due.length - 1 ? structuredClone(sample) : sample);
    }
  }

  /** Names the model's instances, and reports those that were created, became ready or were removed. */
  private follow(): void {
    const { instances } = this;
    const { ready = 0, booting = 0 } = this.model ?? {};
    const tell = (event: FleetEvent['event'], id: string): void => {
      for (const listener of this.listeners) listener({ event, id, timestamp: this.time });
    };
    while (instances.length > ready + booting) tell('removed', instances.pop()!.id);
    while (instances.length < ready + booting) {
      instances.push({ id: `simulated-${++this.born}`, state: 'booting' });
      tell('booting', `simulated-${this.born}`);
    }
    for (const instance of instances.slice(0, ready).filter(({ state }) => state === 'booting')) {
      instance.state = 'ready';
      tell('ready', instance.id);
    }
  }
}
