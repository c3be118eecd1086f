import type { ClientRequest } from 'node:http';
import type { ConnectionOptions } from 'node:tls';
import type { Backend } from '../fleet/router';
import type { CheckedAddress } from '../health/checker';
import { RequestFailures } from '../health/ejection';
import { isServerFailure, type Outcomes } from '../health/fault';
import { Endpoint } from '../runtime/endpoint';
import { ConnectionPool } from './connection-pool';
import type { RequestHead } from './request-head';
import { TrafficRecorder } from './traffic-recorder';

/** How long a connection may have been idle before a request uses it, in milliseconds, for each kind of request. */
const MAX_IDLE_MS = {
  /** This spans the pause between two bursts. If the back end closes the connection just then, the request is sent again. */
  repeatable: 30_000,
  /** This request cannot be sent again, so the limit is below the idle timeout of any usual server. */
  unrepeatable: 400,
  /** A retry gets a new connection. */
  retry: 0,
};

export type RequestKind = keyof typeof MAX_IDLE_MS;

/** A back end as the proxy knows it: its connections, its load and how it has answered. */
export class Upstream {
  /** All requests in flight. `streams` and `unanswered` count some of these. */
  inFlight = 0;
  streams = 0;
  unanswered = 0;
  /** The value of the sticky cookie for this back end. */
  stickyToken = '';
  readonly failures = new RequestFailures();
  readonly traffic = new TrafficRecorder();
  /** Called when it has left the routes and its last request has ended. */
  readonly onDrained: (() => void)[] = [];
  private servedCount = 0;
  private failedCount = 0;
  private endpoint: Endpoint;
  private pools: Partial<Record<RequestKind, ConnectionPool>> = {};

  /** `onFailingChanged` is called when its failed requests begin to justify an ejection, and when they no longer do. */
  constructor(
    public backend: Backend,
    private tls: ConnectionOptions,
    private readonly onFailingChanged: () => void,
  ) {
    this.endpoint = new Endpoint(backend.url, tls);
  }

  get openEvent(): string {
    return this.endpoint.openEvent;
  }

  /** The requests that it is working on. */
  get load(): number {
    return this.inFlight - this.streams;
  }

  get address(): CheckedAddress {
    return { url: this.backend.url, healthPath: this.backend.healthPath, tls: this.tls };
  }

  get outcomes(): Outcomes {
    const { servedCount: served, failedCount: failed, unanswered } = this;
    return { served, failed, failuresInARow: this.failures.inARow, unanswered };
  }

  request(head: RequestHead, kind: RequestKind, now: number): ClientRequest {
    this.failures.assigned(now);
    return (this.pools[kind] ??= new ConnectionPool(this.endpoint, MAX_IDLE_MS[kind])).request(head);
  }

  answered(status: number, milliseconds: number): void {
    this.traffic.answered(milliseconds);
    if (status < 500) this.servedCount++;
    else if (isServerFailure(status)) this.failed(`it answered ${status}`);
    else this.countError();
  }

  /** It has given a whole response that is no failure, or has opened a stream. */
  succeeded(): void {
    const wasFailing = this.failures.reason !== undefined;
    this.failures.clear();
    if (wasFailing) this.onFailingChanged();
  }

  failed(reason: string, wasSent = true): void {
    const before = this.failures.reason;
    this.countError();
    this.failures.failed(reason, wasSent, performance.now());
    if (before === undefined && this.failures.reason !== undefined) this.onFailingChanged();
  }

  /** Closes the connections that have been idle for too long at `now`, or without `now` all that are idle. */
  closeIdle(now?: number): void {
    for (const pool of Object.values(this.pools)) pool.closeIdle(now);
  }

  /** Requests from here on take connections made with these options. */
  changeTls(tls: ConnectionOptions): void {
    this.close();
    this.tls = tls;
    this.endpoint = new Endpoint(this.backend.url, tls);
  }

  close(): void {
    for (const pool of Object.values(this.pools)) pool.close();
    this.pools = {};
  }

  private countError(): void {
    this.traffic.errors++;
    this.failedCount++;
  }
}
