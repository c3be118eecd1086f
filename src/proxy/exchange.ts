import type { Applicant } from './balancer';
import type { Client } from './client';
import type { Gateway } from './gateway';
import { forwardResponse, lastChunk, refusalText, type Refusal, type Request, type Response } from './heads';
import { Outbox } from './outbox';
import { FOLLOWS, type Follows, type Head } from './parser';
import type { Target } from './target';
import type { Borrower, Upstream } from './upstream';

/** How much of a request is kept for a retry, and of a response held back for one. */
const KEPT_BYTES = 64 * 1024;
/** How long a response that has begun is held back, in case its back end dies before the rest. */
const HOLD_MS = 20;
const CONNECT_MS = 3000;
/** A request that kills back ends must not get to them all. */
const MOST_SENDS = 3;
/** A request that cannot be repeated takes no connection that its back end might be about to close. */
const SAFELY_IDLE_MS = 500;

/** One request and its response, over as many back ends as it safely takes. */
export class Exchange implements Applicant, Borrower {
  readonly tried: Target[] = [];
  state: 'queued' | 'active' | 'over' = 'queued';
  private readonly arrived = performance.now();
  /** When bytes last moved, or a wait began. */
  private moved = this.arrived;
  private readonly up = new Outbox();
  private readonly down = new Outbox();
  private link: { target: Target; upstream: Upstream; written: boolean } | undefined;
  private response: Response | undefined;
  private requestEnded = false;
  private responseEnded = false;
  /** The client has seen some of the response. */
  private committed = false;
  private repeatable: boolean;
  private sends = 0;
  private failure = '';
  private hold: NodeJS.Timeout | undefined;

  constructor(
    private readonly request: Request,
    private readonly client: Client,
    private readonly gateway: Gateway,
  ) {
    this.repeatable = request.idempotent;
    this.up.text(request.head);
  }

  /** No more of the request should be read for now. */
  get congested(): boolean {
    return this.up.size > KEPT_BYTES || this.link?.upstream.socket.writableNeedDrain === true;
  }

  get tunnelling(): boolean {
    return this.response?.status === 101;
  }

  start(): void {
    this.state = 'active';
    this.moved = performance.now();
    this.gateway.balancer.place(this);
  }

  upload(chunk: Buffer): void {
    this.up.body(chunk, this.request.chunked);
    this.gateway.soon(this);
  }

  uploaded(trailers: string[]): void {
    this.requestEnded = true;
    if (!this.request.chunked) return;
    this.up.text(lastChunk(trailers));
    this.gateway.soon(this);
  }

  assign(target: Target): void {
    this.moved = performance.now();
    const maxIdleMs = this.failure ? 0 : this.repeatable ? Infinity : SAFELY_IDLE_MS;
    const upstream = target.borrow(this.moved, maxIdleMs, this.gateway.backendTls);
    upstream.borrower = this;
    this.link = { target, upstream, written: false };
    this.gateway.soon(this);
  }

  unplaced(refusal: Refusal = { status: 502, reason: `the back end failed (${this.failure})` }): void {
    this.refuse(refusal);
  }

  writable(): void {
    this.gateway.soon(this);
  }

  head(head: Head): Follows {
    const response = this.response ? undefined : forwardResponse(head, this.request, this.mayKeepAlive());
    if (!response) {
      this.link?.upstream.socket.destroy(new Error('its response is not valid'));
      return FOLLOWS.otherProtocol;
    }
    if (response.status >= 200 || response.status === 101) {
      this.response = response;
      this.down.text(response.head);
    } else if (!this.request.legacy && !this.client.socket.writableNeedDrain) {
      this.client.socket.write(response.head, 'latin1');
    }
    return this.tunnelling ? FOLLOWS.otherProtocol : response.body === 'none' ? FOLLOWS.nothing : FOLLOWS.body;
  }

  body(chunk: Buffer): void {
    if (this.response && !this.responseEnded) this.down.body(chunk, this.response.body === 'chunked');
  }

  end(trailers: string[]): void {
    if (!this.response) return;
    this.responseEnded = true;
    if (this.response.body === 'chunked') this.down.text(lastChunk(trailers));
  }

  received(): void {
    if (!this.responseEnded && this.link?.upstream.socket.destroyed) return;
    if (this.responseEnded || this.committed || !this.repeatable || this.tunnelling || this.down.size > KEPT_BYTES) {
      this.deliver();
    } else if (this.response) {
      this.hold ??= setTimeout(() => this.deliver(), HOLD_MS);
    }
  }

  /** The request's turn to be written. */
  flush(): void {
    const { link } = this;
    if (!link?.upstream.open || link.upstream.socket.destroyed) return;
    if (!link.written) this.sends++;
    link.written = true;
    this.moved = performance.now();
    this.up.send(link.upstream.socket);
    this.repeatable &&= !this.committed && this.up.size <= KEPT_BYTES;
    if (!this.repeatable) this.up.clear();
    this.client.regulate();
  }

  /** The client has room again. */
  resume(): void {
    this.moved = performance.now();
    this.link?.upstream.socket.resume();
  }

  /** Tries elsewhere if the back end got nothing, or the request may be repeated and the client has seen nothing. */
  broken(reason: string): void {
    if (!this.link) return;
    const { target, upstream, written } = this.link;
    this.failure = reason;
    // A kept connection that closes before any response was most likely just timed out by a healthy back end.
    if (!upstream.idleSince || this.response) {
      target.failed(reason, !upstream.open);
      this.tried.push(target);
    }
    if (this.committed || (written && (!this.repeatable || this.sends === MOST_SENDS))) return this.unplaced();
    this.unlink();
    this.up.rewind();
    this.down.clear();
    this.response = undefined;
    this.gateway.retries++;
    this.start();
  }

  /** Ends the exchange if the side that it waits for has been silent for too long. */
  check(now: number): void {
    const { link, response } = this;
    const { settings, balancer } = this.gateway;
    const after = (seconds: number): boolean => now - this.moved > seconds * 1000;
    if (!link) {
      if (after(settings.waitTimeout)) this.refuse({ status: 503, reason: balancer.shortage() });
    } else if (!link.upstream.open) {
      if (now - this.moved > CONNECT_MS) this.broken('ETIMEDOUT');
    } else if (this.client.socket.writableNeedDrain || (!this.requestEnded && !this.congested)) {
      if (after(settings.clientTimeout)) this.refuse({ status: 408, reason: 'the request body stopped coming' });
    } else if (after(response && response.body !== 'sized' ? settings.streamTimeout : settings.responseTimeout)) {
      if (!response) link.target.failed('it did not answer in time');
      this.refuse({ status: 504, reason: `the back end did not answer in ${settings.responseTimeout} s` });
    }
  }

  /** Answers in the back end's place. Once a response has begun, only a cut connection can tell the client. */
  refuse(refusal: Refusal): void {
    if (!this.tunnelling) this.gateway.meter.errors++;
    this.finish();
    if (this.committed) return void this.client.socket.destroy();
    const keepAlive = this.mayKeepAlive();
    this.client.socket.write(refusalText(refusal, this.request.method, keepAlive));
    this.client.answered(keepAlive);
  }

  /** The client has gone. */
  abort(): void {
    if (this.tunnelling && this.link) this.up.send(this.link.upstream.socket);
    else this.gateway.aborted++;
    this.finish();
  }

  private deliver(): void {
    const { link, response, client } = this;
    if (!link || !response) return;
    this.moved = performance.now();
    if (!this.committed) this.commit(link.target, response.status);
    this.down.send(client.socket);
    this.down.clear();
    if (this.responseEnded) {
      this.finish();
      client.answered(response.keepAlive);
    } else if (client.socket.writableNeedDrain) {
      link.upstream.socket.pause();
    }
  }

  private commit(target: Target, status: number): void {
    this.committed = true;
    clearTimeout(this.hold);
    const milliseconds = this.moved - this.arrived;
    this.gateway.answered(status, milliseconds);
    target.meter.answered(milliseconds);
    if (status < 500) target.succeeded();
    else target.failed(`it answered ${status}`);
    if (this.tunnelling) this.client.regulate();
  }

  /** After an answer that comes before the request's end, nobody can tell where the next request would begin. */
  private mayKeepAlive(): boolean {
    return this.request.keepAlive && this.requestEnded && !this.gateway.closing;
  }

  private finish(): void {
    this.state = 'over';
    if (!this.link) this.gateway.balancer.waiting.delete(this);
    this.unlink();
  }

  private unlink(): void {
    if (!this.link) return;
    const { target, upstream } = this.link;
    clearTimeout(this.hold);
    this.link = this.hold = upstream.borrower = undefined;
    const clean = this.responseEnded && this.requestEnded && this.up.empty && !upstream.socket.writableLength;
    if (clean && upstream.reusable) target.keep(upstream, this.moved);
    else upstream.socket.destroy();
    this.gateway.balancer.release(target);
  }
}
