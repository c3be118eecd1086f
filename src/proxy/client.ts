import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Exchange } from './exchange';
import type { Gateway } from './gateway';
import { forwardRequest, refusalText, type Peer, type Refusal } from './heads';
import { FOLLOWS, Parser, type Follows, type Head, type MessageListener } from './parser';

/** Above the 60 s of the usual load balancers, so that one in front is the first to close. */
const IDLE_MS = 75_000;
/** After its last response a connection is read to its end: closing on unread bytes would reset it, and lose that response. */
const LINGER_MS = 5000;
/** Requests sent ahead of their turn. After this many are answered the connection closes, and the client sends the rest again. */
const MOST_PIPELINED = 256;

/** One client's connection. Its requests are served one at a time, in order. */
export class Client implements MessageListener {
  private readonly parser: Parser;
  private readonly peer: Peer;
  /** The first is being served. */
  private readonly queue: Exchange[] = [];
  /** The exchange whose request is still coming in. */
  private incoming: Exchange | undefined;
  /** No further request is taken. After those in the queue, the client gets this text and the connection ends. */
  private farewell: string | undefined;
  private last = false;
  private served = false;
  /** When the present wait began: for a request, for the end of its head, or for the client to read or close. */
  private since = performance.now();

  constructor(
    readonly socket: Socket,
    private readonly gateway: Gateway,
  ) {
    const { remoteAddress = '', localAddress = '', localPort } = socket;
    this.peer = {
      address: remoteAddress.replace(/^::ffff:(?=\d+\.)/, ''),
      scheme: socket instanceof TLSSocket ? 'https' : 'http',
      authority: `${localAddress.includes(':') ? `[${localAddress}]` : localAddress}:${localPort}`,
    };
    this.parser = new Parser('REQUEST', gateway.settings.maxHeaderBytes, this);
    socket
      .on('data', (data: Buffer) => this.read(data))
      .on('drain', () => this.drained())
      .on('end', () => this.gone())
      .on('error', () => this.gone())
      .on('close', () => {
        this.gone();
        this.parser.close();
      });
  }

  head(head: Head): Follows {
    if (this.queue.length >= MOST_PIPELINED) this.farewell ??= '';
    if (this.farewell !== undefined) return FOLLOWS.otherProtocol;
    const request = forwardRequest(head, this.peer, this.gateway.settings.trustForwarded);
    if ('status' in request) {
      this.refuse(request, head.method);
      return FOLLOWS.otherProtocol;
    }
    this.gateway.offered();
    this.queue.push((this.incoming = new Exchange(request, this, this.gateway)));
    this.last = !request.keepAlive;
    return request.upgrade ? FOLLOWS.otherProtocol : FOLLOWS.body;
  }

  body(chunk: Buffer): void {
    this.incoming?.upload(chunk);
  }

  end(trailers: string[]): void {
    this.incoming?.uploaded(trailers);
    this.incoming = undefined;
    if (this.last) this.farewell ??= '';
  }

  /** The first exchange has written all of its response. */
  answered(keepAlive: boolean): void {
    this.queue.shift();
    this.served = true;
    this.since = performance.now();
    if (!keepAlive) {
      this.queue.length = 0;
      this.incoming = undefined;
      this.farewell = '';
    }
    this.advance();
  }

  /** Refuses what is being read now, and ends the connection. */
  refuse(refusal: Refusal, method?: string): void {
    if (this.farewell !== undefined) return;
    const { incoming } = this;
    this.incoming = undefined;
    this.farewell = refusalText(refusal, method, false);
    if (incoming?.state === 'active') return incoming.refuse(refusal);
    if (incoming) this.queue.pop();
    else this.gateway.meter.requests++;
    this.gateway.meter.errors++;
  }

  /** Reads only while there is somewhere to put what is read. */
  regulate(): void {
    const { socket, queue } = this;
    const first = queue.at(0);
    const early = this.parser.switched && socket.readableLength > 0 && !first?.tunnelling;
    if (first && (queue.length > 1 || first.congested || early)) socket.pause();
    else if (socket.isPaused()) socket.resume();
  }

  /** Applies the time limits. */
  check(now: number): void {
    const { socket } = this;
    const { settings, closing } = this.gateway;
    const waited = now - this.since;
    if (this.queue[0]?.state === 'active') {
      this.queue[0].check(now);
    } else if (socket.writableLength) {
      if (waited > settings.clientTimeout * 1000) socket.destroy();
    } else if (socket.writableEnded) {
      if (waited > LINGER_MS) socket.destroy();
    } else if (this.served && !this.parser.midMessage) {
      if (waited > IDLE_MS || closing) socket.destroy();
    } else if (waited > settings.headerTimeout * 1000) {
      this.refuse({ status: 408, reason: `the request's headers took over ${settings.headerTimeout} s` });
      this.advance();
    }
  }

  advance(): void {
    const { socket } = this;
    const first = this.queue.at(0);
    if (first?.state === 'queued' && !socket.writableNeedDrain) {
      first.start();
    } else if (!first && this.farewell !== undefined && socket.writable) {
      this.since = performance.now();
      socket.end(this.farewell);
    }
    this.regulate();
  }

  private read(data: Buffer): void {
    if (this.farewell !== undefined && !this.queue.length) return;
    const between = !this.parser.midMessage;
    const rest = this.parser.read(data);
    if (between && this.parser.midMessage) this.since = performance.now();
    if (rest instanceof Error) this.refuse(this.complaint(rest));
    else if (rest) this.relay(rest);
    this.advance();
  }

  /** Bytes after a request to upgrade go to the back end only once it has agreed. */
  private relay(data: Buffer): void {
    const first = this.queue.at(0);
    if (first?.tunnelling) first.upload(data);
    else this.socket.pause().unshift(data);
  }

  private complaint({ code }: NodeJS.ErrnoException): Refusal {
    return code === 'HPE_HEADER_OVERFLOW'
      ? { status: 431, reason: `the limit is ${this.gateway.settings.maxHeaderBytes} bytes` }
      : { status: 400, reason: `the request is not valid HTTP (${code})` };
  }

  private drained(): void {
    this.since = performance.now();
    this.queue.at(0)?.resume();
    this.advance();
  }

  private gone(): void {
    const [first] = this.queue.splice(0);
    this.incoming = undefined;
    if (first?.state === 'active') first.abort();
  }
}
