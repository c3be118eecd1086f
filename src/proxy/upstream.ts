import type { ConnectionOptions } from 'node:tls';
import type { Backend, BackendFault, BackendOutcomes, RouterEvent } from '../fleet/router';
import { Endpoint } from '../runtime/endpoint';
import { checkHttp, checkPort } from './check';
import { BackendHealth } from './health';
import { TrafficRecorder } from './traffic-recorder';
import { NodeClient } from './transport/node-client';
import type { OutgoingRequest, ResponseListener, Transfer } from './transport/types';
import { undiciCanSend, UndiciPool } from './transport/undici';

/** A back end as the proxy knows it: its connections, its load and its health. */
export class Upstream {
  /** Requests in flight, of which some are open streams, and some have had no answer yet. */
  inFlight = 0;
  streams = 0;
  unanswered = 0;
  /** What a sticky cookie holds for it. */
  stickyToken = '';
  readonly health: BackendHealth;
  readonly traffic = new TrafficRecorder();
  readonly outcomes: BackendOutcomes = { served: 0, failed: 0 };
  /** Called when it has left the routes and its last request has ended. */
  readonly onDrained: (() => void)[] = [];
  private pool: UndiciPool;
  private nodeClient: NodeClient | undefined;
  private closed = false;

  constructor(
    public backend: Backend,
    tls: ConnectionOptions,
    emit: (event: RouterEvent) => void,
  ) {
    const { id, url } = backend;
    this.pool = new UndiciPool(new Endpoint(url, tls));
    this.health = new BackendHealth(performance.now(), (fault) => {
      if (fault) this.pool.closeIdle();
      if (!this.closed) emit(fault ? { event: 'failing', id, fault } : { event: 'recovered', id });
    });
  }

  /** The requests that it is working on. */
  get load(): number {
    return this.inFlight - this.streams;
  }

  send(request: OutgoingRequest, listener: ResponseListener, now: number): Transfer {
    const { pool } = this;
    if (undiciCanSend(request) && !pool.incompatible) return pool.send(request, listener, now);
    return (this.nodeClient ??= new NodeClient(pool.endpoint)).send(request, listener);
  }

  answered(status: number, milliseconds: number, now: number): void {
    this.traffic.answered(milliseconds);
    if (status < 500) this.outcomes.served++;
    else this.countFailure();
    this.health.answered(status, now);
  }

  failed(fault: BackendFault): void {
    this.countFailure();
    this.health.failed(fault, performance.now());
  }

  /** Closes what has been idle for too long, and begins a check if one is due. */
  maintain(now: number, checkTimeoutMs: number): void {
    const { health, pool } = this;
    const { healthPath } = this.backend;
    pool.closeIdle(now);
    const kind = health.nextCheck(now, Boolean(healthPath), this.unanswered > 0);
    if (!kind) return;
    const check = kind === 'port' ? checkPort(pool.endpoint) : checkHttp(pool.endpoint, healthPath, checkTimeoutMs);
    void check.then((fault) => {
      // A server that serves one connection at a time may only be waiting on an idle one of the proxy's.
      if (fault) pool.closeIdle();
      health.checked(fault, performance.now());
    });
  }

  /** Requests from here on take connections made with these options. */
  changeTls(tls: ConnectionOptions): void {
    this.pool.close();
    this.pool = new UndiciPool(new Endpoint(this.backend.url, tls));
    this.nodeClient = undefined;
  }

  close(): void {
    this.closed = true;
    this.pool.close();
  }

  private countFailure(): void {
    this.traffic.errors++;
    this.outcomes.failed++;
  }
}
