import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { Balancer } from './balancer';
import type { Counters } from './counters';
import { StickyCookie } from './sticky';
import { TrafficRecorder } from './traffic-recorder';
import type { ProxyEvent, ProxySettings, Statistics } from './types';
import { WriteBatch } from './write-batch';

/** What all connections share: the settings, the back ends and the counts. */
export class ProxyContext {
  readonly balancer = new Balancer(this);
  readonly traffic = new TrafficRecorder();
  readonly writes: WriteBatch;
  backendTls: ConnectionOptions = {};
  sticky: StickyCookie | undefined;
  retries = 0;
  aborted = 0;
  /** The port is closed, and each connection ends after its response. */
  closing = false;
  private measuredSince = performance.now();

  constructor(
    public settings: ProxySettings,
    readonly counters: Counters,
    readonly emit: (event: ProxyEvent) => void,
    private readonly clients: { readonly size: number },
  ) {
    this.writes = new WriteBatch(clients);
  }

  configure(settings: ProxySettings): void {
    const { backendTls, sticky, stickySecret } = settings;
    const tlsChanged = JSON.stringify(backendTls) !== JSON.stringify(this.settings.backendTls);
    this.settings = settings;
    this.backendTls = { ...backendTls, secureContext: createSecureContext(backendTls) };
    this.sticky = sticky === 'cookie' ? new StickyCookie(stickySecret) : undefined;
    if (tlsChanged) for (const target of this.balancer.targets) target.changeTls(this.backendTls);
    this.balancer.refresh();
  }

  offered(isDemand: boolean): void {
    this.traffic.requests++;
    if (isDemand) this.counters.countRequest();
  }

  /** A back end's response has begun. */
  answered(status: number, milliseconds: number, isDemand: boolean): void {
    this.traffic.answered(milliseconds);
    if (status >= 500) this.traffic.errors++;
    if (isDemand) this.counters.countAnswer(status, milliseconds);
  }

  /** The figures since the last call. */
  statistics(): Statistics {
    const { retries, aborted } = this;
    const now = performance.now();
    const seconds = (now - this.measuredSince) / 1000;
    this.measuredSince = now;
    this.retries = this.aborted = 0;
    const { waiting } = this.counters.occupancy();
    const backends = this.balancer.statistics(seconds);
    return { ...this.traffic.take(seconds), retries, aborted, connections: this.clients.size, waiting, backends };
  }
}
