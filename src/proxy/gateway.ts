import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { Balancer } from './balancer';
import { Meter } from './meter';
import { TOTALS, type ProxySettings, type Statistics } from './types';

/** What all connections share: the settings, the back ends, the counts and the turn to write. */
export class Gateway {
  readonly balancer = new Balancer(this);
  readonly meter = new Meter();
  backendTls: ConnectionOptions = {};
  retries = 0;
  aborted = 0;
  /** No connection is kept for another request. */
  closing = false;
  private due: { flush(): void }[] = [];
  private measuredSince = performance.now();

  constructor(
    public settings: ProxySettings,
    private readonly totals: Float64Array,
  ) {}

  configure(settings: ProxySettings): void {
    const { backendTls } = settings;
    if (JSON.stringify(backendTls) !== JSON.stringify(this.settings.backendTls)) {
      for (const target of this.balancer.targets) target.closeIdle();
    }
    this.settings = settings;
    this.backendTls = { ...backendTls, secureContext: createSecureContext(backendTls) };
  }

  /**
   * Writes wait until all that is readable has been read. So a request is never written to a connection whose close has
   * already arrived, and a peer is woken once for many writes.
   */
  soon(writer: { flush(): void }): void {
    if (this.due.push(writer) === 1) setImmediate(this.flush);
  }

  offered(): void {
    this.meter.requests++;
    this.totals[TOTALS.offered]++;
  }

  answered(status: number, milliseconds: number): void {
    this.meter.answered(milliseconds);
    if (status >= 500) return void this.meter.errors++;
    this.totals[TOTALS.served]++;
    this.totals[TOTALS.milliseconds] += milliseconds;
  }

  /** The figures since the last call. */
  statistics(connections: number): Statistics {
    const { retries, aborted, balancer } = this;
    const now = performance.now();
    const seconds = (now - this.measuredSince) / 1000;
    this.measuredSince = now;
    this.retries = this.aborted = 0;
    const backends = balancer.statistics(seconds);
    return { ...this.meter.take(seconds), retries, aborted, connections, waiting: balancer.waiting.size, backends };
  }

  private readonly flush = (): void => {
    const { due } = this;
    this.due = [];
    for (const writer of due) writer.flush();
  };
}
