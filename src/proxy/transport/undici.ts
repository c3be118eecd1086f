/** The way that nearly all requests take: undici's dispatcher, with one `Client` for each connection. */
import type { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { Client, type buildConnector, type Dispatcher } from 'undici';
import type { Endpoint } from '../../runtime/endpoint';
import type { RawHeaders } from '../headers';
import type { Upload } from '../upload';
import { connectForLargeReads } from './large-reads';
import { RESPONSE_HEADER_BYTES, type OutgoingRequest, type ResponseListener, type Transfer } from './types';

/** Long enough to span the pause between two bursts. A request that meets a back end's own close is sent again. */
const IDLE_MS = 30_000;

const CLIENT_OPTIONS: Client.Options = {
  maxHeaderSize: RESPONSE_HEADER_BYTES,
  keepAliveTimeout: IDLE_MS,
  keepAliveMaxTimeout: IDLE_MS,
  keepAliveTimeoutThreshold: 1000,
  // The exchange keeps the time limits, since only it knows which side is being waited for.
  headersTimeout: 0,
  bodyTimeout: 0,
};

/**
 * Undici drops the connection at a `100 Continue`, which IIS and others send unasked after any POST. It lets other interim
 * responses pass, so it is shown this unassigned status instead, which goes no further.
 */
const UNASKED_CONTINUE = 199;
const CONTINUE = Buffer.from(' 100');
const CONTINUE_AT = 'HTTP/1.1'.length;

/** Undici sends no trailers, no Expect, no `OPTIONS *`, and no head before the first byte of its body. */
export function undiciCanSend({ head, upload }: OutgoingRequest): boolean {
  return head.body !== 'chunked' && !head.expects && !head.upgrade && head.path !== '*' && upload?.begun !== false;
}

/** A stack of idle connections. Undici's own pool searches all of its connections for each request. */
export class UndiciPool {
  /** The back end has sent a `100 Continue` that was not at the start of a read, where it can be hidden from undici. */
  incompatible = false;
  /** The longest idle comes first. */
  private readonly idle: PooledConnection[] = [];
  private closed = false;

  constructor(readonly endpoint: Endpoint) {}

  send(request: OutgoingRequest, listener: ResponseListener, now: number): Transfer {
    const latest = this.idle.pop();
    const connection = latest && now - latest.idleSince < request.maxIdleMs ? latest : new PooledConnection(this);
    if (connection !== latest) latest?.destroy();
    connection.send(request, listener);
    return connection;
  }

  keep(connection: PooledConnection): void {
    if (this.closed) connection.destroy();
    else this.idle.push(connection);
  }

  /** Closes those that have been idle for too long at `now`. */
  closeIdle(now = Infinity): void {
    while (this.idle.length && now - this.idle[0].idleSince >= IDLE_MS) this.idle.shift()?.destroy();
  }

  close(): void {
    this.closed = true;
    this.closeIdle();
  }
}

/** It carries one request at a time, and is undici's handler for each. */
class PooledConnection implements Transfer, Dispatcher.DispatchHandlers {
  idleSince = 0;
  private reused = false;
  private readonly client: Client;
  private socket: Socket | undefined;
  private listener: ResponseListener | undefined;
  private streamed: { upload: Upload; body: PassThrough } | undefined;
  private awaitsResponse = false;
  private complete = false;
  /** Undici has misread a response, and the back end is not at fault. */
  private misread = false;
  private resumeParser: (() => void) | undefined;

  constructor(private readonly pool: UndiciPool) {
    const connect: buildConnector.connector = (_, callback) => this.connect(callback);
    this.client = new Client(pool.endpoint.origin, { ...CLIENT_OPTIONS, connect });
  }

  send({ head, upload }: OutgoingRequest, listener: ResponseListener): void {
    const whole = upload?.whole();
    this.streamed = upload && !whole ? { upload, body: new PassThrough().on('error', () => {}) } : undefined;
    this.listener = listener;
    this.complete = false;
    const options = {
      method: head.method as Dispatcher.HttpMethod,
      path: head.path,
      headers: head.headers,
      body: whole ?? this.streamed?.body,
      // Without one, undici connects anew whenever the Host differs from the last request's.
      servername: this.pool.endpoint.options.host,
    };
    this.client.dispatch(options, this);
  }

  get failureIsExcused(): boolean {
    return this.reused || this.misread;
  }

  resume(): void {
    this.resumeParser?.();
  }

  release(now: number): void {
    this.listener = this.streamed = undefined;
    if (!this.complete) return this.destroy();
    this.reused = true;
    this.idleSince = now;
    this.pool.keep(this);
  }

  destroy(): void {
    this.client.destroy(() => {});
    this.socket?.destroy();
  }

  onConnect(): void {
    const { streamed } = this;
    this.awaitsResponse = true;
    this.listener?.onSending();
    streamed?.upload.sendTo(streamed.body, () => streamed.body.end());
  }

  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): boolean {
    if (status === UNASKED_CONTINUE) return true;
    this.resumeParser = resume;
    // Undici has read the text as UTF-8, and Node writes it as Latin-1.
    const text = statusText === 'OK' ? statusText : Buffer.from(statusText).toString('latin1');
    this.listener?.onHead(status, text, decoded(headers));
    // Undici fails a 304 that states the length of the body that it stands for.
    if (status === 204 || status === 304) this.listener?.onEnd([]);
    return true;
  }

  onData(chunk: Buffer): boolean {
    return this.listener?.onBody(chunk) ?? true;
  }

  onComplete(trailers: (Buffer | string)[] | null): void {
    // Undici takes a reset for the proper end of a response that states no length.
    const reset = this.socket?.errored;
    if (reset) return this.onError(reset);
    this.complete = true;
    this.listener?.onEnd(decoded(trailers ?? []));
  }

  onError(error: Error): void {
    this.misread = error.message === 'bad response';
    this.pool.incompatible ||= this.misread;
    this.listener?.onFailure(error);
  }

  private hideContinue(chunk: Buffer): void {
    if (!this.awaitsResponse) return;
    this.awaitsResponse = false;
    if (CONTINUE.every((byte, i) => chunk[CONTINUE_AT + i] === byte)) chunk.write(` ${UNASKED_CONTINUE}`, CONTINUE_AT);
  }

  private connect(callback: buildConnector.Callback): void {
    const { endpoint } = this.pool;
    const failed = (error: Error): void => callback(error, null);
    const socket = connectForLargeReads(endpoint, (chunk) => this.hideContinue(chunk));
    this.socket = socket;
    this.reused = false;
    socket.once('error', failed).once(endpoint.openEvent, () => {
      socket.off('error', failed).on('error', () => {});
      callback(null, socket);
    });
  }
}

function decoded(headers: (Buffer | string)[]): RawHeaders {
  return headers.map((bytes) => bytes.toString('latin1'));
}
