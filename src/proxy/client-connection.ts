import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Exchange, type ClientSide } from './exchange';
import type { Gateway } from './gateway';
import { refusalAnswer, type Refusal } from './own-answers';
import { Reply } from './reply';
import { forwardRequest, type Peer, type RequestHead } from './request-head';

/** Above the 60 s of the usual load balancers, so that one in front is the first to close. */
const IDLE_MS = 75_000;
/** After its last response a connection is read to its end: closing on unread bytes would reset it, and lose that response. */
const LINGER_MS = 5000;
/** Requests sent ahead of their turn. After this many are answered the connection closes, and the client sends the rest again. */
const MAX_PIPELINED = 256;
/** Node keeps every request that it has parsed, so a client that sends on regardless is cut off. One read holds fewer. */
const MAX_IGNORED = 4096;

/** One client's connection. Node's server hands over pipelined requests all at once; here they are served in turn. */
export class ClientConnection implements ClientSide {
  readonly peer: Peer;
  /** The first is being served. */
  private readonly queue: Exchange[] = [];
  /** The request that came last, whose body may still be coming. */
  private latest: IncomingMessage | undefined;
  /** While it is set no request is taken. It runs when those in the queue have been answered. */
  private afterQueue: (() => void) | undefined;
  private ignored = 0;
  private idleSince = performance.now();
  /** When the client began the head that is awaited. Its first is awaited from the start. */
  private headSince: number | undefined = this.idleSince;
  /** What had been read when the last request was over. Any more is the next one's head. */
  private bytesBeforeHead: number | undefined;

  /** `tcp` is the socket itself, or the one under its TLS. */
  constructor(
    readonly socket: Socket,
    private readonly tcp: Socket,
    private readonly gateway: Gateway,
  ) {
    const { remoteAddress = '', localAddress = '', localPort } = socket;
    this.peer = {
      address: remoteAddress.replace(/^::ffff:(?=\d+\.)/, ''),
      scheme: socket instanceof TLSSocket ? 'https' : 'http',
      authority: `${localAddress.includes(':') ? `[${localAddress}]` : localAddress}:${localPort}`,
    };
    socket
      .on('drain', () => this.queue.at(0)?.resume())
      // Node's server answers a client's end with its own, after which the connection cannot be reset.
      .prependListener('end', () => this.ended())
      .on('error', () => {})
      .on('close', () => this.abandonAll());
  }

  /** An upgrade comes without a `response`. What its client sends next is not read until the back end agrees. */
  request(request: IncomingMessage, response?: ServerResponse): void {
    const head = this.accept(request, !response);
    if (!head) return void request.resume();
    const reply = new Reply(this.socket, head, response, this.advance);
    const exchange = new Exchange(request, head, reply, this, this.gateway);
    this.gateway.offered(exchange.isDemand);
    this.latest = request;
    if (this.queue.push(exchange) === 1) exchange.start();
  }

  /** Runs `action` once the requests that have come are answered. */
  whenIdle(action: () => void): void {
    if (this.afterQueue) return;
    this.afterQueue = action;
    if (!this.queue.length) this.runAfterQueue();
  }

  dismiss(refusal: Refusal, method = this.incoming?.method ?? 'GET'): void {
    const { socket, queue, incoming, gateway } = this;
    if (this.afterQueue || !socket.writable) return;
    const exchange = queue.at(-1)?.request === incoming ? queue.pop() : undefined;
    exchange?.cancel();
    if (exchange?.committed) return this.cut();
    if (incoming && !exchange) return this.whenIdle(() => socket.end());

    if (!exchange) gateway.traffic.requests++;
    gateway.traffic.errors++;
    this.whenIdle(() => {
      const { head, body } = refusalAnswer(refusal);
      const reply = new Reply(socket, { method, http10: false, expects: false, lastOnConnection: true });
      reply.begin(head, true);
      reply.end(body);
    });
  }

  /** Where only the end of the connection ends a response, an orderly close would pass it off as whole. */
  cut(): void {
    const head = this.queue.at(0)?.head;
    if ((head?.http10 || head?.upgrade) && this.socket.writable && !this.tcp.destroyed) this.tcp.resetAndDestroy();
    this.socket.destroy();
  }

  enforceTimeouts(now: number): void {
    const { socket } = this;
    const { settings, closing } = this.gateway;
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
    const { headerTimeout } = this.gateway.settings;
    if (now - (this.headSince ?? now) <= headerTimeout * 1000) return;
    this.dismiss({ status: 408, reason: `the request's headers took over ${headerTimeout} s` });
  }

  private get incoming(): IncomingMessage | undefined {
    return this.latest?.complete === false ? this.latest : undefined;
  }

  private accept(request: IncomingMessage, upgrade: boolean): RequestHead | undefined {
    const { socket } = this;
    if (this.queue.length >= MAX_PIPELINED) this.whenIdle(() => socket.end());
    if (this.afterQueue || !socket.writable) {
      if (++this.ignored > MAX_IGNORED) this.cut();
      return undefined;
    }
    const head = forwardRequest(request, this.peer, upgrade, this.gateway.settings.trustForwarded);
    if (!('status' in head)) return head;
    this.dismiss(head, request.method);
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

  /** The client has closed its sending side, which cancels what it has asked for. A tunnel passes that on instead. */
  private ended(): void {
    const first = this.queue.at(0);
    if (first?.tunnelling || first?.state === 'over') return;
    if (first?.committed) this.cut();
    else this.socket.end();
    this.abandonAll();
  }

  private abandonAll(): void {
    const [first] = this.queue.splice(0) as (Exchange | undefined)[];
    if (first?.state === 'active' && !first.tunnelling) this.gateway.aborted++;
    first?.cancel();
  }
}
