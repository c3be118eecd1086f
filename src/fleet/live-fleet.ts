import type { FleetSample, FleetState } from '../messages';
import { clamp, reasonOf } from '../values';
import { Gauge } from './gauge';
import { CALL_SECONDS, Keeper, type KeeperOptions } from './keeper';
import { join } from '../runtime/listeners';
import { NarrowedLimits, type Limits } from './limits';
import { Sampler } from './sampler';
import { USUAL_BOOT_SECONDS, type Fleet, type FleetEvent, type FleetWatcher, type Provider } from './types';
import type { Router } from './router';

export interface LiveFleetOptions extends KeeperOptions {
  min: number;
  /** Learned from real boots when absent. */
  bootSeconds: number | undefined;
  warmupSeconds: number;
}

/** What a fleet carries over a redeploy. */
export interface Remembered {
  started: boolean;
  bootSeconds?: number;
}

export interface Owner {
  remember(state: Remembered): void;
  /** Something has failed, and nobody listens to the fleet's events. */
  unheard(event: FleetEvent): void;
}

const LONGEST_RETRY_SECONDS = 30;

/** A fleet of real instances, over any provider. Until it is started it makes no call to the provider. */
export class LiveFleet implements Fleet {
  started = false;
  private readonly limits: NarrowedLimits;
  private readonly keeper: Keeper;
  private readonly gauge: Gauge;
  private readonly sampler = new Sampler(
    () => this.measure(),
    () => this.whyNoSample(),
  );
  readonly routers = new Set<Router>();
  private readonly listeners = new Set<(event: FleetEvent) => void>();
  /** Absent until a count is asked for or the provider is heard from, so that what is running is adopted. */
  private asked: number | undefined;
  private learnedBoot: number | undefined;
  private adopting = true;
  private outage: { reason: string; tries: number } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private busy = false;
  private again = false;

  constructor(
    readonly provider: Provider,
    private readonly options: LiveFleetOptions,
    private readonly owner?: Owner,
  ) {
    this.limits = new NarrowedLimits(options);
    this.gauge = new Gauge(options.warmupSeconds);
    this.keeper = new Keeper(provider, options, {
      event: (event) => this.announce(event),
      drained: (id) => Promise.all([...this.routers].map((router) => router.drained(id))),
      booted: (seconds) => {
        this.learnedBoot = this.learnedBoot === undefined ? seconds : 0.7 * this.learnedBoot + 0.3 * seconds;
        this.save();
      },
    });
  }

  get wanted(): number {
    return this.started ? clamp(this.asked ?? this.keeper.roster.count, this.limits.min, this.limits.max) : 0;
  }

  narrow(source: object, limits: Partial<Limits> | undefined): void {
    this.limits.narrow(source, limits);
    if (this.started) this.wake();
  }

  replace(id: string): void {
    for (const member of this.keeper.roster.all()) member.outdated ||= member.id === id;
    this.wake();
  }

  onChange(): () => void {
    return () => {};
  }

  onOutput(): () => void {
    return () => {};
  }

  resume({ started, bootSeconds }: Remembered = { started: false }): void {
    this.learnedBoot ??= bootSeconds;
    if (started && !this.timer && !this.busy) this.start();
    this.adopting &&= this.started;
    this.route();
  }

  state(): FleetState {
    const { roster } = this.keeper;
    const { min, max } = this.limits;
    const { bootSeconds = this.learnedBoot ?? USUAL_BOOT_SECONDS } = this.options;
    const [ready, booting, draining] = (['ready', 'booting', 'draining'] as const).map((is) => roster.in(is).length);
    const instances = roster.all().map(({ id, state, reading, url }) => ({ id, state, cpu: reading?.cpu, url }));
    return { ready, booting, draining, min, max, bootSeconds, instances };
  }

  start(): void {
    this.run(true);
  }

  stop(): void {
    this.asked = 0;
    this.run(false);
  }

  resize(count: number): void {
    const before = this.wanted;
    this.asked = count;
    if (this.wanted !== before) this.wake();
  }

  sample(): Promise<FleetSample | undefined> {
    return this.sampler.sample();
  }

  watch(interval: number, watcher: FleetWatcher): () => void {
    return this.sampler.watch(interval, watcher);
  }

  onEvent(listener: (event: FleetEvent) => void): () => void {
    return join(this.listeners, listener);
  }

  attach(router: Router): () => void {
    this.gauge.watch(router);
    const detach = join(this.routers, router);
    this.route();
    return detach;
  }

  async close(removed: boolean): Promise<void> {
    clearTimeout(this.timer);
    this.keeper.close();
    await this.provider.close(removed && this.keeper.roster.known);
  }

  private run(started: boolean): void {
    this.started = started;
    this.save();
    this.wake();
  }

  private save(): void {
    if (!this.keeper.closed) this.owner?.remember({ started: this.started, bootSeconds: this.learnedBoot });
  }

  /** However many messages ask for it, one look is under way and at most one more waits. */
  private wake(seconds = 0): void {
    clearTimeout(this.timer);
    if (this.busy) this.again = true;
    else if (!this.keeper.closed) this.timer = setTimeout(() => void this.tick(), seconds * 1000);
  }

  private async tick(): Promise<void> {
    const { keeper, provider } = this;
    const { roster } = keeper;
    [this.busy, this.again] = [true, false];
    try {
      await keeper.look();
      this.adopting = false;
      this.route();
      this.asked ??= roster.count;
      if (await keeper.steer(this.wanted)) await keeper.look();
      this.outage = undefined;
    } catch (error) {
      const reason = reasonOf(error);
      if (reason !== this.outage?.reason && !keeper.closed) this.announce({ event: 'failed', reason });
      this.outage = { reason, tries: (this.outage?.tries ?? 0) + 1 };
    }
    this.busy = false;
    const steady = roster.size === this.wanted && roster.in('ready').length === roster.size;
    const poll = provider.pollSeconds / (steady ? 1 : 4);
    if (this.outage) this.wake(Math.min(poll * 2 ** this.outage.tries, Math.max(poll, LONGEST_RETRY_SECONDS)));
    else if (this.again) this.wake();
    else if (this.started || roster.size) this.wake(poll);
  }

  private announce(event: Omit<FleetEvent, 'timestamp'>): void {
    this.route();
    const stamped = { ...event, timestamp: Date.now() };
    for (const listener of this.listeners) listener(stamped);
    if (event.event === 'failed' && !this.listeners.size) this.owner?.unheard(stamped);
  }

  /** A proxy that has come through a redeploy keeps its back ends until the fleet knows its own. */
  private route(): void {
    if (this.adopting) return;
    const backends = this.keeper.roster.in('ready').flatMap(({ id, url }) => (url ? [{ id, url }] : []));
    for (const router of this.routers) {
      if (JSON.stringify(router.backends) !== JSON.stringify(backends)) router.route(backends);
    }
  }

  private async measure(): Promise<FleetSample | undefined> {
    const { keeper, gauge, provider } = this;
    const warm = gauge.warm(keeper.roster.in('ready'), Date.now());
    if (!warm.length) return void gauge.requests(this.routers);
    const ids = warm.map(({ id }) => id);
    const payload = gauge.cpu(warm, await keeper.call(CALL_SECONDS, (signal) => provider.measure(ids, signal)));
    if (payload === undefined) return undefined;
    const requests = gauge.requests(this.routers);
    return { payload, timestamp: Date.now(), fleet: { ...this.state(), ...(requests && { requests }) } };
  }

  private whyNoSample(): string {
    const { roster } = this.keeper;
    if (!this.started) return 'the fleet is stopped';
    if (this.outage) return `holding: ${this.outage.reason}`;
    if (!roster.in('ready').length) return 'no instance is ready';
    return this.gauge.warm(roster.in('ready'), Date.now()).length ? 'no new reading' : 'warming up';
  }
}
