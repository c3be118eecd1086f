import type { FleetSample, FleetState } from '../messages';
import { join } from '../runtime/listeners';
import { Notifier } from './notifier';
import { monotonicSeconds } from './clock';
import { ControlLoop, type ControlLoopListener } from './control-loop';
import { Supervisor } from './core/supervisor';
import { warningOf } from './core/warning';
import { FleetSampler } from './fleet-sampler';
import { NarrowedLimits, type Limits } from './limits';
import type { LiveFleetOptions, Usage } from './live-fleet-options';
import type { FleetLock } from './lock';
import { PendingCommands } from './pending-commands';
import type { Provider } from './providers/types';
import type { Router } from './router';
import { Routers } from './routers';
import { SampleFeed } from './sample-feed';
import { freshState, learnBoot, type SavedFleet } from './saved-state';
import { backendsOf, countsOf, detailsOf, type InstanceDetails } from './summary';
import type { Adjustment, Cause, Fleet, FleetEvent, FleetWatcher, JobReader, OutputLine } from './types';
import { USUAL_BOOT_SECONDS } from './types';

/** A fleet of real instances, over any provider. Until it is restored, used and started it makes no call to the provider. */
export class LiveFleet implements Fleet {
  private readonly limits: NarrowedLimits;
  private readonly proxies: Routers = new Routers(({ event }) => event === 'waiting' && this.feed.deliverNow());
  private readonly sampler = new FleetSampler(() => this.currentState(), this.proxies);
  private readonly feed: SampleFeed = new SampleFeed(() => this.sampler.measure(this.loop));
  private readonly notifier = new Notifier();
  private readonly jobReaders = new Set<JobReader>();
  private readonly commands = new PendingCommands();
  private saved = freshState();
  private usage: Usage | undefined;
  private loop: ControlLoop | undefined;
  /** The counts are cached, because every listener asks for the state at every event. */
  private counts = countsOf([]);
  /** What a dry run last asked for. */
  private dryRunCount: number | undefined;
  private closed = false;

  /** `save` is given the state to keep, whenever that may have changed. */
  constructor(
    readonly provider: Provider,
    private readonly options: LiveFleetOptions,
    private readonly save: (state: SavedFleet) => void,
    private readonly lock?: FleetLock,
  ) {
    if (lock) lock.onChange = () => this.followLock();
    this.limits = new NarrowedLimits(options);
    provider.onOutput?.((line) => this.notifier.output.add(line));
  }

  get started(): boolean {
    return this.usage !== 'unused' && (this.saved.started ?? this.options.autoStart);
  }

  /** The fleet has been active, so it may have instances of its own. */
  get hasRun(): boolean {
    return this.saved.hasRun;
  }

  get wanted(): number {
    return this.dryRunCount ?? this.loop?.supervisor.target.wanted ?? 0;
  }

  get isCounting(): boolean {
    return this.loop ? !this.loop.supervisor.synced : this.usage === undefined;
  }

  get routers(): ReadonlySet<Router> {
    return this.proxies.attached;
  }

  /** Must be called before `use`. A start or a stop that arrived earlier overrides the saved state. */
  restore(saved: SavedFleet): void {
    const { started, stopping } = this.saved;
    this.saved = started === undefined ? saved : { ...saved, started, stopping };
  }

  /** When no node uses the fleet, it removes its processes or containers, as it does when it is deleted. */
  async use(usage: Usage): Promise<void> {
    if (usage === this.usage || this.closed) return;
    this.endLoop();
    this.usage = usage;
    this.beginLoop();
    this.publish();
    if (usage !== 'unused' || !this.saved.hasRun) return;
    await this.provider.removeAll?.();
    this.saved.hasRun = false;
    this.publish();
  }

  state(): FleetState {
    const { warning } = this.notifier;
    return {
      ...this.counts,
      min: this.limits.min,
      max: this.limits.max,
      bootSeconds: this.options.bootSeconds ?? this.saved.bootSeconds ?? USUAL_BOOT_SECONDS,
      wanted: this.wanted,
      ...(this.watchesOnly && { shadow: true }),
      ...(this.standby && { standby: this.standby }),
      ...(this.saved.started === false && { stopped: true }),
      ...(warning && { warning }),
    };
  }

  details(): InstanceDetails[] {
    return detailsOf(this.loop?.supervisor.roster.all() ?? [], this.notifier.output, monotonicSeconds());
  }

  start(): void {
    Object.assign(this.saved, { started: true, stopping: false });
    this.commands.addStart();
    this.beginLoop();
    this.publish();
  }

  stop(): void {
    Object.assign(this.saved, { started: false, stopping: true });
    this.commands.clear();
    this.beginLoop();
    this.publish();
  }

  resize(count: number, cause: Cause = { by: 'command' }): void {
    const before = this.wanted;
    if (this.standby === 'acquiring') this.commands.addCount(count, cause);
    if (this.watchesOnly) this.dryRunCount = count;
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
    return join(this.notifier.eventListeners, listener);
  }

  onChange(listener: () => void): () => void {
    return join(this.notifier.changeListeners, listener);
  }

  onOutput(listener: (output: OutputLine) => void): () => void {
    return join(this.notifier.output.listeners, listener);
  }

  onAdjustment(listener: (adjustment: Adjustment) => void): () => void {
    return join(this.notifier.adjustmentListeners, listener);
  }

  watchJobs(read: JobReader): () => void {
    return join(this.jobReaders, read);
  }

  attach(router: Router): () => void {
    return this.proxies.attach(router);
  }

  async close(removed: boolean): Promise<void> {
    this.endLoop();
    this.closed = true;
    this.save(this.saved);
    try {
      if (removed && this.saved.hasRun) await this.provider.removeAll?.();
    } finally {
      await this.provider.close();
    }
  }

  /** The state of the lock, if the fleet only watches because it does not hold the lock. */
  private get standby(): FleetState['standby'] {
    const state = this.usage === 'active' ? this.lock?.state : undefined;
    return state === 'held' ? undefined : state;
  }

  private get watchesOnly(): boolean {
    return this.usage === 'shadow' || this.standby !== undefined;
  }

  private followLock(): void {
    if (this.standby === 'elsewhere') {
      // The lock's holder follows its own commands and changes the count. What is kept here would be out of date at a
      // takeover.
      this.commands.clear();
      this.saved.stopping = false;
      this.saved.checkpoint.target = undefined;
    }
    const hasChangedRole = this.loop && this.loop.supervisor.options.shadow !== this.watchesOnly;
    if (hasChangedRole || (this.standby === 'elsewhere' && !this.started)) {
      this.endLoop();
      this.beginLoop();
    }
    this.publish();
  }

  /** Starts the control loop if the fleet needs one, and passes a start or a stop on to it. */
  private beginLoop(): void {
    const { usage, saved, provider, proxies, lock, jobReaders, watchesOnly: shadow } = this;
    if (usage === undefined || this.closed) return;
    const isActive = usage === 'active' && (this.started || saved.stopping);
    // A holder that was stopped keeps the lock, or the other Node-RED would start the fleet again.
    if (isActive) lock?.acquire();
    else if (usage !== 'active' || this.standby) void lock?.release();
    if (!isActive && !(usage === 'shadow' && this.started)) return;
    if (!shadow) saved.started = this.started;

    const options = { ...this.options, jobReaders, mayAct: () => !this.standby };
    const listener: ControlLoopListener = {
      changed: () => this.publish(),
      located: (location) => this.locate(location),
      synced: () => void (proxies.waiting && this.feed.deliverNow()),
    };
    const settings = { ...options, traits: provider.traits, limits: this.limits, shadow };
    this.loop ??= new ControlLoop(new Supervisor(settings, saved.checkpoint), provider, proxies, options, listener);

    if (saved.stopping) this.loop.supervisor.target.stop();
    if (!this.standby) this.commands.passTo(this.loop.supervisor);
    this.loop.wake();
  }

  private endLoop(): void {
    if (this.loop) this.saved.checkpoint = this.loop.supervisor.checkpoint();
    this.loop?.close();
    this.loop = undefined;
    this.dryRunCount = undefined;
    this.notifier.warn(undefined);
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
    this.notifier.warn({ text: `Send start to take over ${location}: this fleet was started in ${earlier}` });
    this.publish();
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
    const { started, usage, standby, wanted, isCounting } = this;
    this.notifier.state([started, usage, standby, wanted, isCounting, ready, booting, unhealthy, draining]);
  }

  private follow({ supervisor, outage, running }: ControlLoop): void {
    const { saved, notifier, options } = this;
    const { roster } = supervisor;
    if (supervisor.synced) this.proxies.route(backendsOf(roster.all(), options.healthPath));

    for (const { bootSeconds } of supervisor.events) if (bootSeconds !== undefined) learnBoot(saved, bootSeconds);
    notifier.notifyFrom(supervisor);
    if (this.standby === 'unreachable')
      notifier.warn({ text: `Check Lock, which the fleet needs to act: ${this.lock?.problem}` });
    else if (outage) notifier.warn({ text: outage.reason, reported: true });
    else notifier.warn(warningOf(supervisor, options, monotonicSeconds()));

    saved.checkpoint = supervisor.checkpoint();
    saved.hasRun ||= roster.listed && !supervisor.options.shadow;
    // A round that is under way may be creating instances.
    const isEmpty = roster.listed && !roster.all().length && !roster.expecting && !running;
    if (!saved.stopping || !isEmpty || this.standby) return;
    saved.stopping = false;
    this.endLoop();
  }
}
