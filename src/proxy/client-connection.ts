import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Exchange, type ClientSide } from './exchange';
import type { ProxyContext } from './context';
import { refusalAnswer, type Refusal } from './own-answers';
import { Reply } from './reply';
import { forwardRequest, type ClientOrigin, type RequestHead } from './request-head';

/** This is above the 60 s of the usual load balancers, so that a balancer in front closes an idle connection first. */
const IDLE_MS = 75_000;
/**
 * After its last response, a connection is read for up to this long. Closing it with unread bytes would reset it, and
 * the client would lose that response.
 */
const LINGER_MS = 5000;
/** After this many pipelined requests are answered, the connection closes, and the client sends the rest again. */
const MAX_PIPELINED = 256;
/**
 * Node keeps every request that it has parsed, so a client that sends this many more is disconnected. One read from a
 * socket holds fewer requests than this.
 */
const MAX_IGNORED = 4096;

/** One client's connection. Node's server hands over pipelined requests all at once; here they are served in turn. */
export class ClientConnection implements ClientSide {
  readonly clientOrigin: ClientOrigin;
  /** The first exchange is being served, and the others wait. */
  private readonly queue: Exchange[] = [];
  /** The request that came last, whose body may still be coming. */
  private latest: IncomingMessage | undefined;
  /** This runs when the requests in the queue have been answered. While it is set, no new request is accepted. */
  private afterQueue: (() => void) | undefined;
  private ignored = 0;
  private idleSince = performance.now();
  /** When the client began to send the next request's head. For the first request, this is when it connected. */
  private headSince: number | undefined = this.idleSince;
  /** The bytes that had been read when the last request ended. Further bytes belong to the next request's head. */
  private bytesBeforeHead: number | undefined;

  /** `tcp` is the TCP socket under a TLS socket. Without TLS, it is the same as `socket`. */
  constructor(
    readonly socket: Socket,
    private readonly tcp: Socket,
    private readonly context: ProxyContext,
  ) {
    const { remoteAddress = '', localAddress = '', localPort } = socket;
    this.clientOrigin = {
      address: remoteAddress.replace(/^::ffff:(?=\d+\.)/, ''),
      scheme: socket instanceof TLSSocket ? 'https' : 'http',
      authority: `${localAddress.includes(':') ? `[${localAddress}]` : localAddress}:${localPort}`,
    };
    socket
      .on('drain', () => this.queue.at(0)?.resume())
      // This must run before Node's server closes its own side, because the connection cannot be reset after that.
      .prependListener('end', () => this.ended())
      .on('error', () => {})
      .on('close', () => this.cancelAll());
  }

  /** An upgrade comes without a `response`. What its client sends next is not read until the back end agrees. */
  request(request: IncomingMessage, response?: ServerResponse): void {
    const head = this.accept(request, !response);
    if (!head) return void request.resume();
    const reply = new Reply(this.socket, head, response, this.advance);
    const exchange = new Exchange(request, head, reply, this, this.context);
    this.context.offered(exchange.isDemand);
    this.latest = request;
    if (this.queue.push(exchange) === 1) exchange.start();
  }

  /** Runs `action` once the requests that have come are answered. */
  whenIdle(action: () => void): void {
    if (this.afterQueue) return;
    this.afterQueue = action;
    if (!this.queue.length) this.runAfterQueue();
  }

  refuseAndClose(refusal: Refusal, method = this.incoming?.method ?? 'GET'): void {
    const { socket, queue, incoming, context } = this;
    if (this.afterQueue || !socket.writable) return;
    const exchange = queue.at(-1)?.request === incoming ? queue.pop() : undefined;
    exchange?.cancel();
    if (exchange?.committed) return this.abort();
    if (incoming && !exchange) return this.whenIdle(() => socket.end());

    if (!exchange) context.traffic.requests++;
    context.traffic.errors++;
    this.whenIdle(() => {
      const { head, body } = refusalAnswer(refusal);
      const reply = new Reply(socket, { method, http10: false, expects: false, lastOnConnection: true });
      reply.begin(head, true);
      reply.end(body);
    });
  }

  /** An HTTP/1.0 client or a tunnel would take a normal close for the proper end, so those get a reset. */
  abort(): void {
    const head = this.queue.at(0)?.head;
    if ((head?.http10 || head?.upgrade) && this.socket.writable && !this.tcp.destroyed) this.tcp.resetAndDestroy();
    this.socket.destroy();
  }

  enforceTimeouts(now: number): void {
    const { socket } = this;
    const { settings, closing } = this.context;
    if (this.queue.length) return this.queue[0].enforceTimeouts(now);

    let limitMs = closing && this.latest ? 0 : IDLE_MS;
    if (socket.writableLength) limitMs = settings.clientTimeout * 1000;
    else if (socket.writableEnded || this.incoming) limitMs = LINGER_MS;
    else if (limitMs && this.awaitsHead(now)) return this.enforceHeaderTimeout(now);
    if (now - this.idleSince > limitMs) socket.destroy();
  }

  private awaitsHead(now: number): boolean {
    const { bytesRead } = this.socket;
    this.bytesBeforeHead ??= bytesRead;
    if (bytesRead > this.bytesBeforeHead) this.headSince ??= now;
    return this.headSince !== undefined;
  }

  private enforceHeaderTimeout(now: number): void {
    const { headerTimeout } = this.context.settings;
    if (now - (this.headSince ?? now) <= headerTimeout * 1000) return;
    this.refuseAndClose({ status: 408, reason: `the request's headers took over ${headerTimeout} s` });
  }

  private get incoming(): IncomingMessage | undefined {
    return this.latest?.complete === false ? this.latest : undefined;
  }

  private accept(request: IncomingMessage, upgrade: boolean): RequestHead | undefined {
    const { socket } = this;
    if (this.queue.length >= MAX_PIPELINED) this.whenIdle(() => socket.end());
    if (this.afterQueue || !socket.writable) {
      if (++this.ignored > MAX_IGNORED) this.abort();
      return undefined;
    }
    const head = forwardRequest(request, this.clientOrigin, upgrade, this.context.settings.trustForwarded);
    if (!('status' in head)) return head;
    this.refuseAndClose(head, request.method);
    return undefined;
  }

  /** The first exchange's response has been written. */
  private readonly advance = (): void => {
    const { queue } = this;
    queue.shift();
    this.idleSince = performance.now();
    this.headSince = undefined;
    this.bytesBeforeHead = this.incoming ? undefined : this.socket.bytesRead;
    if (!this.socket.writable) queue.length = 0;
    else if (queue.length) queue[0].start(this.idleSince);
    else if (this.afterQueue) this.runAfterQueue();
  };

  private runAfterQueue(): void {
    const action = this.afterQueue;
    this.afterQueue = undefined;
    this.idleSince = performance.now();
    action?.();
  }

  /** The client has closed its sending side, which cancels its requests. A tunnel passes the close on instead. */
  private ended(): void {
    const first = this.queue.at(0);
    if (first?.tunnelling || first?.state === 'over') return;
    if (first?.committed) this.abort();
    else this.socket.end();
    this.cancelAll();
  }

  private cancelAll(): void {
    const [first] = this.queue.splice(0) as (Exchange | undefined)[];
    if (first?.state === 'active' && !first.tunnelling) this.context.aborted++;
    first?.cancel();
  }
}
