import type { ConnectionOptions } from 'node:tls';
import type { Backend } from '../fleet/router';
import type { CheckedAddress } from '../health/checker';
import { RequestFailures } from '../health/ejection';
import { isServerFailure, type Outcomes } from '../health/fault';
import { Endpoint } from '../runtime/endpoint';
import { TrafficRecorder } from './traffic-recorder';
import { NodeClient } from './transport/node-client';
import type { OutgoingRequest, ResponseListener, Transfer } from './transport/types';
import { undiciCanSend, UndiciPool } from './transport/undici';

/** A back end as the proxy knows it: its connections, its load and how it has answered. */
export class Upstream {
  /** Requests in flight, of which some are open streams, and some have had no answer yet. */
  inFlight = 0;
  streams = 0;
  unanswered = 0;
  /** What a sticky cookie holds for it. */
  stickyToken = '';
  readonly failures = new RequestFailures();
  readonly traffic = new TrafficRecorder();
  /** Called when it has left the routes and its last request has ended. */
  readonly onDrained: (() => void)[] = [];
  private servedCount = 0;
  private failedCount = 0;
  private pool: UndiciPool;
  private nodeClient: NodeClient | undefined;

  /** `onFailingChanged` is called when it begins or ceases to deserve ejection. */
  constructor(
    public backend: Backend,
    private tls: ConnectionOptions,
    private readonly onFailingChanged: () => void,
  ) {
    this.pool = new UndiciPool(new Endpoint(backend.url, tls));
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

  send(request: OutgoingRequest, listener: ResponseListener, now: number): Transfer {
    const { pool } = this;
    this.failures.assigned(now);
    if (undiciCanSend(request) && !pool.incompatible) return pool.send(request, listener, now);
    return (this.nodeClient ??= new NodeClient(pool.endpoint)).send(request, listener);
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
    this.pool.closeIdle(now);
  }

  /** Requests from here on take connections made with these options. */
  changeTls(tls: ConnectionOptions): void {
    this.pool.close();
    this.tls = tls;
    this.pool = new UndiciPool(new Endpoint(this.backend.url, tls));
    this.nodeClient = undefined;
  }

  close(): void {
    this.pool.close();
  }

  private countError(): void {
    this.traffic.errors++;
    this.failedCount++;
  }
}
