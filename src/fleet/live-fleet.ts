import type { FleetSample, FleetState } from '../messages';
import { join } from '../runtime/listeners';
import { Announcer } from './announcer';
import { monotonicSeconds } from './clock';
import { ControlLoop, type ControlLoopListener, type ControlLoopOptions } from './control-loop';
import { Supervisor, type SupervisorOptions } from './core/supervisor';
import { warningOf, type BootAdvice } from './core/warning';
import { FleetSampler } from './fleet-sampler';
import { NarrowedLimits, type Limits } from './limits';
import type { Provider } from './providers/types';
import type { Router, RouterEvent } from './router';
import { Routers } from './routers';
import { SampleFeed } from './sample-feed';
import { freshState, type SavedFleet } from './saved-state';
import { backendsOf, countsOf, detailsOf, type InstanceDetails } from './summary';
import {
  USUAL_BOOT_SECONDS,
  type Cause,
  type Fleet,
  type FleetEvent,
  type FleetWatcher,
  type OutputLine,
} from './types';

export interface LiveFleetOptions
  extends Limits, ControlLoopOptions, BootAdvice, Omit<SupervisorOptions, 'traits' | 'limits' | 'shadow'> {
  autoStart: boolean;
}

/** `shadow`: every allocator is in a dry run. `unused`: no node refers to the fleet. */
export type Usage = 'active' | 'shadow' | 'unused';

/** The weight of the latest boot in the learned boot time, which so follows a change within a few boots. */
const BOOT_SMOOTHING = 0.3;

/** A fleet of real instances, over any provider. Until it is restored, used and started it makes no call to the provider. */
export class LiveFleet implements Fleet {
  private readonly limits: NarrowedLimits;
  private readonly proxies = new Routers((event) => this.hear(event));
  private readonly sampler = new FleetSampler(() => this.currentState(), this.proxies);
  private readonly feed = new SampleFeed(() => this.sampler.measure(this.loop));
  private readonly announcer = new Announcer();
  private saved = freshState();
  private usage: Usage | undefined;
  private loop: ControlLoop | undefined;
  /** As last published or sampled. Every listener asks for the state at every event. */
  private counts = countsOf([]);
  /** What a dry run last asked for. */
  private rehearsed: number | undefined;
  /** It was told to start, rather than resumed, and no loop has heard of that yet. */
  private startCommanded = false;
  private closed = false;

  /** `save` is given the state to keep, whenever that may have changed. */
  constructor(
    readonly provider: Provider,
    private readonly options: LiveFleetOptions,
    private readonly save: (state: SavedFleet) => void,
  ) {
    this.limits = new NarrowedLimits(options);
    provider.onOutput?.((line) => this.announcer.output.add(line));
  }

  get started(): boolean {
    return this.usage !== 'unused' && (this.saved.started ?? this.options.autoStart);
  }

  /** It may have instances of its own. */
  get hasRun(): boolean {
    return this.saved.hasRun;
  }

  get wanted(): number {
    return this.rehearsed ?? this.loop?.supervisor.target.wanted ?? 0;
  }

  get routers(): ReadonlySet<Router> {
    return this.proxies.attached;
  }

  /** Comes before `use`. A start or a stop that came meanwhile holds. */
  restore(saved: SavedFleet): void {
    const { started, stopping } = this.saved;
    this.saved = started === undefined ? saved : { ...saved, started, stopping };
  }

  /** A fleet that no node uses removes the instances that exist for it alone, as a deleted one does. */
  async use(usage: Usage): Promise<void> {
    if (usage === this.usage || this.closed) return;
    this.endLoop();
    this.usage = usage;
    this.beginLoop();
    this.publish();
    if (usage !== 'unused' || !this.saved.hasRun) return;
    await this.provider.dissolve?.();
    this.saved.hasRun = false;
    this.publish();
  }

  state(): FleetState {
    const { warning } = this.announcer;
    return {
      ...this.counts,
      min: this.limits.min,
      max: this.limits.max,
      bootSeconds: this.options.bootSeconds ?? this.saved.bootSeconds ?? USUAL_BOOT_SECONDS,
      wanted: this.wanted,
      ...(this.usage === 'shadow' && { shadow: true }),
      ...(this.saved.started === false && { stopped: true }),
      ...(warning && { warning }),
    };
  }

  details(): InstanceDetails[] {
    return detailsOf(this.loop?.supervisor.roster.all() ?? [], this.announcer.output, monotonicSeconds());
  }

  start(): void {
    Object.assign(this.saved, { started: true, stopping: false });
    this.startCommanded = true;
    this.beginLoop();
    this.publish();
  }

  stop(): void {
    Object.assign(this.saved, { started: false, stopping: true });
    this.startCommanded = false;
    this.beginLoop();
    this.publish();
  }

  resize(count: number, cause: Cause = { by: 'command' }): void {
    const before = this.wanted;
    if (this.usage === 'shadow') this.rehearsed = count;
    else this.loop?.supervisor.resize(count, cause);
    if (this.wanted !== before) this.act();
  }

  narrow(source: object, limits: Partial<Limits> | undefined): void {
    const before = this.wanted;
    this.limits.narrow(source, limits);
    this.loop?.supervisor.target.applyLimits();
    if (this.wanted !== before) this.act();
  }

  replace(id: string): void {
    this.loop?.supervisor.replace(id);
    this.act();
  }

  sample(): Promise<FleetSample | undefined> {
    return this.feed.sample();
  }

  watch(interval: number, watcher: FleetWatcher): () => void {
    return this.feed.watch(interval, watcher);
  }

  onEvent(listener: (event: FleetEvent) => void): () => void {
    return join(this.announcer.eventListeners, listener);
  }

  onChange(listener: () => void): () => void {
    return join(this.announcer.changeListeners, listener);
  }

  onOutput(listener: (output: OutputLine) => void): () => void {
    return join(this.announcer.output.listeners, listener);
  }

  attach(router: Router): () => void {
    return this.proxies.attach(router);
  }

  async close(removed: boolean): Promise<void> {
    this.endLoop();
    this.closed = true;
    this.save(this.saved);
    try {
      if (removed && this.saved.hasRun) await this.provider.dissolve?.();
    } finally {
      await this.provider.close();
    }
  }

  /** Runs a loop if there is cause for one, and passes on a start or a stop. */
  private beginLoop(): void {
    const { usage, saved, provider, options } = this;
    const shadow = usage === 'shadow';
    const hasWork = shadow ? this.started : usage === 'active' && (this.started || saved.stopping);
    if (!hasWork || this.closed) return;
    if (!shadow) saved.started = this.started;

    const listener: ControlLoopListener = {
      changed: () => this.publish(),
      located: (location) => this.locate(location),
      informed: () => void (this.proxies.waiting && this.feed.deliverNow()),
    };
    const settings = { ...options, traits: provider.traits, limits: this.limits, shadow };
    this.loop ??= new ControlLoop(
      new Supervisor(settings, saved.checkpoint),
      provider,
      this.proxies,
      options,
      listener,
    );

    const { target, rollout } = this.loop.supervisor;
    if (saved.stopping) target.stop();
    if (this.startCommanded) {
      target.start();
      rollout.retry();
    }
    this.startCommanded = false;
    this.loop.wake();
  }

  private endLoop(): void {
    if (this.loop) this.saved.checkpoint = this.loop.supervisor.checkpoint();
    this.loop?.close();
    this.loop = undefined;
    this.rehearsed = undefined;
    this.announcer.warn(undefined);
  }

  private act(): void {
    this.loop?.wake();
    this.publish();
  }

  /** The kubeconfig's current context or the region can change with no edit of the flow. */
  private locate(location: string): void {
    const { location: earlier = location } = this.saved;
    this.saved.location = location;
    if (location === earlier) return;
    this.endLoop();
    this.saved = { ...freshState(), started: false };
    this.announcer.warn({ text: `Send start to take over ${location}: this fleet was started in ${earlier}` });
    this.publish();
  }

  private hear(event: RouterEvent): void {
    if (event.event === 'failing') this.loop?.checks.suspect(event.id);
    if (event.event === 'recovered') this.loop?.checks.acquit(event.id);
    if (event.event === 'waiting') this.feed.deliverNow();
  }

  private currentState(): FleetState {
    this.counts = countsOf(this.loop?.supervisor.roster.all() ?? []);
    return this.state();
  }

  /** Brings the proxies, the listeners and the saved state up to date with the supervisor. */
  private publish(): void {
    if (this.usage === undefined || this.closed) return;
    const { ready, booting, unhealthy, draining } = this.currentState();
    if (this.loop) this.follow(this.loop);
    else this.proxies.route([]);
    this.save(this.saved);
    this.announcer.state([this.started, this.usage, this.wanted, ready, booting, unhealthy, draining]);
  }

  private follow({ supervisor, outage, running }: ControlLoop): void {
    const { saved, announcer, options } = this;
    const { roster } = supervisor;
    if (supervisor.informed) this.proxies.route(backendsOf(roster.all(), options.healthPath));

    for (const { bootSeconds, ...event } of supervisor.events.splice(0)) {
      if (bootSeconds !== undefined) this.learnBoot(bootSeconds);
      announcer.event(event, !roster.get(event.id ?? ''));
    }
    announcer.warn(
      outage ? { text: outage.reason, reported: true } : warningOf(supervisor, options, monotonicSeconds()),
    );

    saved.checkpoint = supervisor.checkpoint();
    saved.hasRun ||= roster.listed && !supervisor.options.shadow;
    // A round that is under way may be creating instances.
    const isEmpty = roster.listed && !roster.all().length && !roster.expecting && !running;
    if (!saved.stopping || !isEmpty) return;
    saved.stopping = false;
    this.endLoop();
  }

  private learnBoot(seconds: number): void {
    const learned = this.saved.bootSeconds ?? seconds;
    this.saved.bootSeconds = learned + BOOT_SMOOTHING * (seconds - learned);
  }
}
