import type { ConnectionOptions } from 'node:tls';
import type { Backend } from '../fleet/router';
import { Meter } from './meter';
import { Upstream } from './upstream';

const FAILURES_IN_A_ROW = 5;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;

/** Below the 5 s after which Node, Apache and uvicorn close an idle connection. */
const IDLE_MS = 4000;

/** A back end as the proxy knows it: its idle connections, its load and its health. */
export class Target {
  inFlight = 0;
  /** Why it has been taken out. */
  fault: string | undefined;
  readonly meter = new Meter();
  /** Called when it has left the routes and its last request has ended. */
  readonly onDrained: (() => void)[] = [];
  private readonly url: URL;
  /** The longest idle comes first. */
  private readonly idle: Upstream[] = [];
  private failures = 0;
  private pause = 0;
  private nextTrial = 0;

  constructor(readonly backend: Backend) {
    this.url = new URL(backend.url);
  }

  /** One that is out gets a single request after each pause, and the pauses double until one succeeds. */
  isOut(now: number): boolean {
    return this.fault !== undefined && now < this.nextTrial;
  }

  /** A connection that has been idle for less than `maxIdleMs`, or a new one. */
  borrow(now: number, maxIdleMs: number, tls: ConnectionOptions): Upstream {
    if (this.fault !== undefined && now >= this.nextTrial) {
      this.pause = Math.min(2 * this.pause, LONGEST_PAUSE_MS);
      this.nextTrial = now + this.pause;
    }
    this.inFlight++;
    this.meter.requests++;
    for (let upstream; (upstream = this.idle.pop()); upstream.socket.destroy()) {
      if (upstream.reusable && now - upstream.idleSince < maxIdleMs) return upstream;
    }
    return new Upstream(this.url, tls);
  }

  keep(upstream: Upstream, now: number): void {
    upstream.idleSince = now;
    this.idle.push(upstream);
    if (upstream.socket.isPaused()) upstream.socket.resume();
  }

  closeIdle(now = Infinity): void {
    const fresh = this.idle.findIndex((upstream) => now - upstream.idleSince < IDLE_MS);
    for (const { socket } of this.idle.splice(0, fresh < 0 ? Infinity : fresh)) socket.destroy();
  }

  succeeded(): void {
    this.failures = 0;
    this.fault = undefined;
  }

  /** One request may fail by its own fault, so it takes several in a row, unless the back end is `unreachable`. */
  failed(reason: string, unreachable = false): void {
    this.meter.errors++;
    if (++this.failures < FAILURES_IN_A_ROW && !unreachable) return;
    if (this.fault === undefined) {
      this.pause = FIRST_PAUSE_MS;
      this.nextTrial = performance.now() + this.pause;
      this.closeIdle();
    }
    this.fault = reason;
  }
}
