import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Backend, BackendFault, Occupancy, Router, RouterEvent, TrafficTotals } from '../fleet/router';
import type { Outcomes } from '../health/fault';
import { backoffSeconds, type Backoff } from '../runtime/backoff';
import { join } from '../runtime/listeners';
import { Thread, type ParametersOf } from '../runtime/thread';
import { Counters } from './counters';
import type { NoBackendReason, ProxyEvent, ProxyService, ProxySettings, Statistics, WorkerData } from './types';

/** How long requests in flight may go on after the proxy has closed. */
const GRACE_SECONDS = 30;
const RESTART: Backoff = { first: 0.1, longest: 10 };
const HEARTBEAT_MS = 250;
/**
 * A thread that misses this many heartbeats (10 s) is restarted. Heartbeats are counted and not timed, so that a pause
 * of Node-RED's own thread, or of the machine, causes no restart.
 */
const MAX_MISSED_HEARTBEATS = 40;

/**
 * With this much young heap, a request's objects are freed before they are moved to the old heap. This is the size that
 * Node 20 gives its main thread.
 */
const YOUNG_GENERATION_MB = 48;

/** The address at which a server that listens on all of them is reached from this machine. */
const LOOPBACK: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** The node's settings. A proxy generates its own sticky secret, and uses it until it is given a saved one. */
export type GivenSettings = Omit<ProxySettings, 'stickySecret' | 'started'> & { autoStart: boolean };

interface Events {
  listening: [];
  failed: [reason: string];
  statistics: [Statistics];
  /** The back ends have changed, or which of them are out. */
  backends: [];
}

/** The proxy as Node-RED's thread sees it. It keeps the proxy's thread running, and no request passes through here. */
export class ReverseProxy extends EventEmitter<Events> implements Router {
  settings: ProxySettings;
  url: string | undefined;
  /** The port that it has last listened on. */
  port: number | undefined;
  backends: Backend[] = [];
  /** The back ends that are failing, by id. */
  readonly faults = new Map<string, BackendFault>();
  /** Asked while there is no back end. */
  noBackendReason: () => NoBackendReason = () => 'down';

  private readonly counters = new Counters();
  private readonly listenersOfRouter = new Set<(event: RouterEvent) => void>();
  private readonly thread = new Thread<ProxyService, ProxyEvent>(require.resolve('./worker'), {
    data: () => this.workerData(),
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    onEvent: (event) => this.onThreadEvent(event),
    onCrash: (reason) => this.restartLater(reason),
  });
  private readonly watchdog = setInterval(() => this.watch(), HEARTBEAT_MS).unref();
  private latestOutcomes = new Map<string, Outcomes>();
  private missedHeartbeats = 0;
  private crashesInARow = 0;
  private startedAt = 0;
  private restart: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(settings: GivenSettings) {
    super();
    this.settings = { stickySecret: randomUUID(), started: settings.autoStart, ...settings };
    this.start();
  }

  /** False once it has closed and its last request has ended, and between a crash and the restart. */
  get running(): boolean {
    return this.thread.running;
  }

  configure(changes: Partial<ProxySettings>): void {
    this.settings = { ...this.settings, ...changes };
    if (!this.settings.started) this.url = undefined;
    if (!this.closed) void this.callThread('configure', [this.settings]);
  }

  route(backends: Backend[]): void {
    this.backends = backends.map((backend) => ({ ...backend }));
    const routed = new Set(backends.map(({ id }) => id));
    for (const id of this.faults.keys()) if (!routed.has(id)) this.faults.delete(id);
    void this.callThread('route', [this.backends, this.currentNoBackendReason()]);
    this.emit('backends');
  }

  drained(id: string): Promise<void> {
    return this.callThread('drained', [id]);
  }

  totals(): TrafficTotals {
    return this.counters.totals();
  }

  occupancy(): Occupancy {
    return this.counters.occupancy();
  }

  outcomes(id: string): Outcomes {
    return this.latestOutcomes.get(id) ?? { served: 0, failed: 0, failuresInARow: 0, unanswered: 0 };
  }

  closeIdle(id: string): void {
    void this.callThread('closeIdle', [id]);
  }

  onEvent(listener: (event: RouterEvent) => void): () => void {
    return join(this.listenersOfRouter, listener);
  }

  /** Resolves when the port is free. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.url = undefined;
    clearTimeout(this.restart);
    await this.callThread('close', []);
    void this.callThread('finished', [GRACE_SECONDS]).then(() => {
      clearInterval(this.watchdog);
      return this.thread.terminate();
    });
  }

  /** Errors are ignored. A thread that has died holds no request, and the next thread starts with the current settings. */
  private async callThread<Name extends keyof ProxyService>(
    method: Name,
    given: ParametersOf<ProxyService[Name]>,
  ): Promise<void> {
    if (this.thread.running) await this.thread.call(method, given).catch(() => {});
  }

  private currentNoBackendReason(): NoBackendReason {
    return this.backends.length ? 'down' : this.noBackendReason();
  }

  private workerData(): WorkerData {
    const { settings, backends, port, counters } = this;
    return { settings, backends, assignedPort: port, counters: counters.memory };
  }

  private start(): void {
    this.startedAt = performance.now();
    this.heartbeat();
  }

  private watch(): void {
    if (!this.thread.running) return;
    if (!this.missedHeartbeats) return this.heartbeat();
    if (++this.missedHeartbeats <= MAX_MISSED_HEARTBEATS) return;
    void this.thread.terminate();
    this.restartLater('it stopped answering');
  }

  private heartbeat(): void {
    this.missedHeartbeats = 1;
    this.thread.call('heartbeat', [this.currentNoBackendReason()]).then(
      (outcomes) => {
        this.missedHeartbeats = 0;
        this.latestOutcomes = outcomes;
      },
      () => {},
    );
  }

  private restartLater(cause: string): void {
    this.url = undefined;
    this.faults.clear();
    this.counters.clearOccupancy();
    if (this.closed) return;
    const ranLong = performance.now() - this.startedAt > RESTART.longest * 1000;
    this.crashesInARow = ranLong ? 1 : this.crashesInARow + 1;
    this.restart = setTimeout(() => this.start(), backoffSeconds(this.crashesInARow, RESTART) * 1000).unref();
    this.emit('failed', `the proxy's thread stopped and is being restarted: ${cause}`);
  }

  private onThreadEvent(event: ProxyEvent): void {
    if (this.closed) return;
    switch (event.event) {
      case 'listening': {
        if (!this.settings.started) return;
        const address = LOOPBACK[event.address] ?? event.address;
        const host = address.includes(':') ? `[${address}]` : address;
        this.port = event.port;
        this.url = `${this.settings.tls ? 'https' : 'http'}://${host}:${event.port}`;
        return void this.emit('listening');
      }
      case 'cannot-listen':
        if (!this.settings.started) return;
        this.url = undefined;
        return void this.emit('failed', event.reason);
      case 'statistics':
        return void this.emit('statistics', event.statistics);
      case 'waiting':
        break;
      case 'failing':
        if (!this.backends.some(({ id }) => id === event.id)) return;
        this.faults.set(event.id, event.fault);
        break;
      case 'recovered':
        this.faults.delete(event.id);
    }
    this.emit('backends');
    for (const listener of this.listenersOfRouter) listener(event);
  }
}
