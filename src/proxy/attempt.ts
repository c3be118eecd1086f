import type { ClientRequest, IncomingMessage, InformationEvent } from 'node:http';
import type { Socket } from 'node:net';
import { isServerFailure } from '../health/fault';
import type { ProxyContext } from './context';
import type { RawHeaders } from './headers';
import type { Reply } from './reply';
import type { RequestHead } from './request-head';
import { forwardResponse, type ResponseHead } from './response-head';
import type { Upload } from './upload';
import type { Upstream } from './upstream';

/**
 * The start of a response is buffered up to this size and for this long. If the back end dies in that time, the request can
 * go to another back end, because the client has seen nothing.
 */
const MAX_BUFFERED_BYTES = 64 * 1024;
const MAX_BUFFERED_MS = 20;

const INVALID_RESPONSE = 'its response is not valid';

/** The exchange that an attempt is made for. */
export interface AttemptOwner {
  readonly head: RequestHead;
  readonly upload: Upload | undefined;
  readonly reply: Reply;
  readonly repeatable: boolean;
  /** False for an uptime monitor's request, which is left out of the figures that a fleet reads. */
  readonly isDemand: boolean;
  /** Sends the response's head to the client. Throws if the head may not be sent. */
  commit(head: ResponseHead, target: Upstream, now: number): void;
  /** The whole response has arrived. `rest` is the part of its body that has not been written yet. */
  complete(rest: Buffer | undefined, trailers: RawHeaders, now: number): void;
  tunnel(backend: Socket): void;
  attemptFailed(reason: string): void;
}

/** One try of a request at one back end. It passes the response on, and updates the back end's counts. */
export class Attempt {
  /** Some of the request may have reached the back end. */
  sent = false;
  private response: IncomingMessage | undefined;
  private head: ResponseHead | undefined;
  /** The client has seen some of the response. */
  private committed = false;
  private buffered: Buffer[] = [];
  private bufferedBytes = 0;
  private bufferTimer: NodeJS.Timeout | undefined;
  private isStream = false;
  private ended = false;

  constructor(
    readonly target: Upstream,
    private readonly request: ClientRequest,
    private readonly owner: AttemptOwner,
    private readonly context: ProxyContext,
    /** When the back end last sent something, or when the wait for it began. */
    public lastActivityAt: number,
  ) {
    target.unanswered++;
    target.traffic.requests++;
    if (owner.isDemand) context.counters.changeInFlight(1, lastActivityAt);
    request
      .on('socket', (socket) => this.onSocket(socket))
      .on('response', (response) => this.onResponse(response))
      .on('information', (information) => this.onInformation(information))
      .on('upgrade', (response, socket, early) => this.onUpgrade(response, socket, early))
      .on('error', (error) => this.onError(error));
  }

  /** A reused connection broke before any response. The back end may only have closed it for being idle. */
  get metStaleConnection(): boolean {
    return this.request.reusedSocket && !this.head;
  }

  /** A response has begun that states no length. */
  get openEnded(): boolean {
    return this.head !== undefined && this.head.length === undefined;
  }

  /** The client can take more data. */
  resume(): void {
    this.lastActivityAt = performance.now();
    if (this.committed) this.response?.resume();
  }

  /** Releases the back end. Its connection is kept only if the request and the response have both passed completely. */
  end(now: number): void {
    const { target, context, request } = this;
    this.ended = true;
    clearTimeout(this.bufferTimer);
    if (!this.committed) target.unanswered--;
    if (this.isStream) this.countStream(-1, now);
    if (this.owner.isDemand) context.counters.changeInFlight(-1, now);
    if (this.response?.complete && request.writableEnded) this.response.resume();
    else request.destroy();
    context.balancer.release(target);
  }

  /**
   * Called soon after the response's head has arrived, and after each further part of its body. A small response is
   * complete at the first call, and leaves in one write.
   */
  flush(): void {
    const { response } = this;
    if (this.ended || !response) return;
    if (this.committed) {
      if (this.buffered.length && !this.writeBuffered()) response.pause();
    } else if (response.complete) this.finish(response, (response.read() as Buffer | null) ?? undefined);
    else this.stream(response);
  }

  private stream(response: IncomingMessage): void {
    response
      .on('data', (chunk: Buffer) => this.onData(chunk) || response.pause())
      .on('end', () => this.finish(response, this.buffered.pop()));
    if (this.owner.repeatable) this.bufferTimer = setTimeout(() => this.writeBuffered(), MAX_BUFFERED_MS);
    else this.writeBuffered();
  }

  /** Nothing is sent on a kept connection that the back end has just closed, so that any request can be retried. */
  private onSocket(socket: Socket): void {
    if (!this.request.reusedSocket) socket.once(this.target.openEvent, () => this.send());
    else if (socket.writable) this.send();
  }

  private send(): void {
    if (this.ended) return;
    this.sent = true;
    if (this.owner.upload) this.owner.upload.sendTo(this.request);
    else this.request.end();
  }

  private onInformation(information: InformationEvent): void {
    const head = forwardResponse(information);
    if (!head) this.fail(INVALID_RESPONSE);
    else if (!this.ended) this.owner.reply.inform(head);
  }

  private onResponse(response: IncomingMessage): void {
    this.response = response.on('error', (error) => this.onError(error));
    this.head = response.statusCode === 101 ? undefined : forwardResponse(response);
    if (this.head) this.context.writes.add(this);
    else this.fail(INVALID_RESPONSE);
  }

  private onUpgrade(response: IncomingMessage, socket: Socket, early: Buffer): void {
    this.head = this.owner.head.upgrade && !this.ended ? forwardResponse(response) : undefined;
    if (!this.commit(performance.now())) return void socket.destroy();
    socket.unshift(early);
    this.owner.tunnel(socket);
  }

  /** Returns false when the client has to catch up. */
  private onData(chunk: Buffer): boolean {
    if (this.ended) return true;
    this.lastActivityAt = performance.now();
    const { writes } = this.context;
    if (this.buffered.push(chunk) === 1 && this.committed) writes.add(this);
    this.bufferedBytes += chunk.length;
    return this.bufferedBytes <= (this.committed ? writes.maxBytes : MAX_BUFFERED_BYTES) || this.writeBuffered();
  }

  /** An error after a complete response, such as extra bytes, costs only the connection. */
  private onError({ code = '' }: NodeJS.ErrnoException): void {
    if (this.response?.complete) return;
    if (this.committed) this.flush();
    if (code === 'ECONNRESET' || code === 'EPIPE') this.fail('it closed the connection');
    else this.fail(!code || code.startsWith('HPE_') ? INVALID_RESPONSE : code);
  }

  private writeBuffered(): boolean {
    const { reply } = this.owner;
    if (!this.committed && !this.commit(performance.now())) return true;
    let hasRoom = this.buffered.length > 0 || reply.write();
    this.bufferedBytes = 0;
    for (const chunk of this.buffered.splice(0)) hasRoom = reply.write(chunk);
    return hasRoom;
  }

  private finish({ rawTrailers }: IncomingMessage, lastChunk: Buffer | undefined): void {
    const now = performance.now();
    if (this.ended || (!this.committed && !this.commit(now))) return;
    if (this.buffered.length) this.writeBuffered();
    this.countSuccess();
    this.owner.complete(lastChunk, rawTrailers, now);
  }

  /** Sends the head to the client. Returns false, and fails the attempt, if the head is not valid. */
  private commit(now: number): boolean {
    const { head, target } = this;
    clearTimeout(this.bufferTimer);
    try {
      if (!head) throw new Error(INVALID_RESPONSE);
      this.owner.commit(head, target, now);
    } catch {
      this.fail(INVALID_RESPONSE);
      return false;
    }
    this.committed = true;
    this.lastActivityAt = now;
    target.unanswered--;
    this.isStream = head.status === 101 || head.eventStream;
    if (this.isStream) {
      this.countStream(1, now);
      this.countSuccess();
    }
    return true;
  }

  /** A success is a complete response, or a stream that has opened. A head alone is not enough. */
  private countSuccess(): void {
    if (this.head && !isServerFailure(this.head.status)) this.target.succeeded();
  }

  /** An open stream keeps a back end in use, but does not count as load. */
  private countStream(change: number, now: number): void {
    const { counters } = this.context;
    this.target.streams += change;
    if (!this.owner.isDemand) return;
    counters.changeStreams(change);
    counters.changeInFlight(-change, now);
  }

  /** The owner is told in the next tick, so that its retry does not run inside Node's parser. */
  private fail(reason: string): void {
    if (this.ended) return;
    this.ended = true;
    clearTimeout(this.bufferTimer);
    process.nextTick(() => this.owner.attemptFailed(reason));
  }
}
