import type { Socket } from 'node:net';
import { isServerFailure } from '../health/fault';
import type { Gateway } from './gateway';
import type { RawHeaders } from './headers';
import type { Reply } from './reply';
import { forwardResponse, type ResponseHead } from './response-head';
import type { Upstream } from './upstream';
import type { OutgoingRequest, ResponseListener, Transfer } from './transport/types';

/** How much of a response is held back, and for how long, so that a back end that dies in it can be replaced unseen. */
const HELD_BYTES = 64 * 1024;
const HOLD_MS = 20;

const INVALID_RESPONSE = 'its response is not valid';

/** The exchange that an attempt is made for. */
export interface AttemptOwner extends OutgoingRequest {
  readonly reply: Reply;
  readonly repeatable: boolean;
  /** False for an uptime monitor's request, which is left out of what a fleet reads. */
  readonly isDemand: boolean;
  /** Sends the response's head to the client. Throws if it may not be sent. */
  commit(head: ResponseHead, target: Upstream, now: number): void;
  /** The response has come whole, and this is what has not been written yet. */
  complete(rest: Buffer | undefined, trailers: RawHeaders, now: number): void;
  tunnel(backend: Socket): void;
  broken(reason: string): void;
}

/** One try of a request at one back end. It passes the response on, and keeps the back end's counts. */
export class Attempt implements ResponseListener {
  /** Some of the request may have reached the back end. */
  sent = false;
  response: ResponseHead | undefined;
  /** The client has seen some of the response. */
  committed = false;
  private transfer: Transfer | undefined;
  private held: Buffer[] = [];
  private bodyBytes = 0;
  private holding: NodeJS.Timeout | undefined;
  /** Present once the response has ended. */
  private trailers: RawHeaders | undefined;
  private isStream = false;
  private over = false;

  constructor(
    readonly target: Upstream,
    private readonly owner: AttemptOwner,
    private readonly gateway: Gateway,
    /** When the back end was last heard, or a wait for it began. */
    public movedAt: number,
  ) {}

  get failureIsExcused(): boolean {
    return this.transfer?.failureIsExcused === true && !this.response;
  }

  /** A response has begun that states no length. */
  get openEnded(): boolean {
    return this.response !== undefined && this.response.length === undefined;
  }

  start(): void {
    const { target } = this;
    target.unanswered++;
    target.traffic.requests++;
    if (this.owner.isDemand) this.gateway.counters.changeInFlight(1, this.movedAt);
    this.transfer = target.send(this.owner, this, this.movedAt);
  }

  /** The client has room again. */
  resume(): void {
    this.movedAt = performance.now();
    this.transfer?.resume();
  }

  /** Lets go of the connection and of the place at the back end. */
  end(now: number): void {
    const { target, gateway } = this;
    this.over = true;
    clearTimeout(this.holding);
    if (!this.committed) target.unanswered--;
    if (this.isStream) this.countStream(-1, now);
    if (this.owner.isDemand) gateway.counters.changeInFlight(-1, now);
    this.transfer?.release(now);
    gateway.balancer.release(target);
  }

  onSending(): void {
    this.sent = true;
  }

  onHead(status: number, statusText: string, headers: RawHeaders): void {
    if (this.over) return;
    const head = status === 101 ? undefined : forwardResponse(status, statusText, headers);
    if (!head) return this.fail(INVALID_RESPONSE);
    if (status < 200) return this.owner.reply.inform(head);
    this.response = head;
    this.gateway.writes.add(this);
  }

  onBody(chunk: Buffer): boolean {
    if (this.over || !this.response) return true;
    this.bodyBytes += chunk.length;
    const hasRoom = this.committed ? this.write(chunk) : this.hold(chunk);
    // Undici, if paused on the last byte, takes the back end's close of its idle connection for a broken response.
    return hasRoom || this.bodyBytes === this.response.length;
  }

  onEnd(trailers: RawHeaders): void {
    if (this.over || !this.response || this.trailers) return;
    this.trailers = trailers;
    if (this.committed || this.holding) this.gateway.writes.add(this);
  }

  onSwitch(statusText: string, headers: RawHeaders, socket: Socket): void {
    const wanted = !this.over && this.owner.head.upgrade;
    this.response = wanted ? forwardResponse(101, statusText, headers) : undefined;
    if (!this.response) {
      socket.destroy();
      this.fail(INVALID_RESPONSE);
    } else if (this.commit(performance.now())) {
      this.owner.tunnel(socket);
    }
  }

  onFailure(error: NodeJS.ErrnoException): void {
    if (!this.trailers) this.fail(causeOf(error));
  }

  /** A small response is whole by now and leaves in one write. Nothing that follows from its end runs inside a parser. */
  flush(): void {
    if (this.over) return;
    if (this.trailers) return this.finish(this.trailers);
    if (this.committed) return;
    if (this.owner.repeatable) this.holding = setTimeout(() => this.deliver(), HOLD_MS);
    else this.deliver();
  }

  private write(chunk: Buffer): boolean {
    this.movedAt = performance.now();
    return this.owner.reply.write(chunk);
  }

  private hold(chunk: Buffer): boolean {
    this.held.push(chunk);
    return this.bodyBytes <= HELD_BYTES || this.deliver();
  }

  /** Writes what has been held back. False when the client has to catch up. */
  private deliver(): boolean {
    const { reply } = this.owner;
    if (!this.commit(performance.now())) return true;
    let hasRoom = this.held.length > 0 || reply.write();
    for (const chunk of this.held.splice(0)) hasRoom = reply.write(chunk);
    return hasRoom;
  }

  private finish(trailers: RawHeaders): void {
    const { held } = this;
    const now = performance.now();
    if (!this.committed && !this.commit(now)) return;
    this.countSuccess();
    this.owner.complete(held.length > 1 ? Buffer.concat(held) : held.at(0), trailers, now);
  }

  private commit(now: number): boolean {
    const { response, target } = this;
    if (!response) return false;
    clearTimeout(this.holding);
    try {
      this.owner.commit(response, target, now);
    } catch {
      this.fail(INVALID_RESPONSE);
      return false;
    }
    this.committed = true;
    this.movedAt = now;
    target.unanswered--;
    this.isStream = response.status === 101 || response.eventStream;
    if (this.isStream) {
      this.countStream(1, now);
      this.countSuccess();
    }
    return true;
  }

  /** A back end shows that it is well by a whole response, or by a stream that has opened. A head alone is too little. */
  private countSuccess(): void {
    if (this.response && !isServerFailure(this.response.status)) this.target.succeeded();
  }

  /** An open stream is use of a back end, but no measure of its load. */
  private countStream(change: number, now: number): void {
    const { counters } = this.gateway;
    this.target.streams += change;
    if (!this.owner.isDemand) return;
    counters.changeStreams(change);
    counters.changeInFlight(-change, now);
  }

  /** The owner hears of it outside the parser, and after `start` has returned. */
  private fail(reason: string): void {
    if (this.over) return;
    this.over = true;
    clearTimeout(this.holding);
    process.nextTick(() => this.owner.broken(reason));
  }
}

function causeOf({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'UND_ERR_SOCKET' && !message.startsWith('bad')) return 'it closed the connection';
  return !code || /^(UND_ERR|HPE)_/.test(code) ? INVALID_RESPONSE : code;
}
