import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { PROBE_TIMEOUT_MS } from '../health/probe';
import { Attempt, type AttemptOwner } from './attempt';
import type { PendingRequest } from './balancer';
import type { ProxyContext } from './context';
import type { RawHeaders } from './headers';
import { isMonitorRequest } from './monitor-requests';
import { asleepAnswer, finalRecipientAnswer, refusalAnswer, type OwnAnswer, type Refusal } from './own-answers';
import type { Reply } from './reply';
import type { ClientOrigin, RequestHead } from './request-head';
import type { ResponseHead } from './response-head';
import type { Upstream } from './upstream';
import { Tunnel } from './tunnel';
import { Upload } from './upload';

/** A request may be what crashes a back end, so it is sent to this many at most. */
const MAX_SENDS = 3;

/** The connection that an exchange came on. */
export interface ClientSide {
  readonly socket: Socket;
  readonly clientOrigin: ClientOrigin;
  /** Refuses the request that is still coming in, and ends the connection. */
  refuseAndClose(refusal: Refusal): void;
  /** Ends the connection in a way that shows the client that its response is incomplete. */
  abort(): void;
}

/** One request and its response. The request goes to another back end after a failure, if that is safe. */
export class Exchange implements PendingRequest, AttemptOwner {
  state: 'queued' | 'active' | 'over' = 'queued';
  /** The client has seen some of the response. */
  committed = false;
  readonly tried: Upstream[] = [];
  readonly stickyToken: string | undefined;
  readonly upload: Upload | undefined;
  readonly isDemand: boolean;
  private readonly arrivedAt = performance.now();
  /** When the wait for a back end began, or the exchange ended. */
  private since = this.arrivedAt;
  private attempt: Attempt | undefined;
  private openTunnel: Tunnel | undefined;
  private sends = 0;
  private failure = '';

  constructor(
    readonly request: IncomingMessage,
    readonly head: RequestHead,
    readonly reply: Reply,
    private readonly client: ClientSide,
    private readonly context: ProxyContext,
  ) {
    this.upload = head.hasBody ? new Upload(request) : undefined;
    this.stickyToken = context.sticky?.read(head.cookies);
    this.isDemand = !isMonitorRequest(request, head.path, context.settings);
  }

  get repeatable(): boolean {
    return this.head.idempotent && !this.committed && this.upload?.repeatable !== false;
  }

  get tunnelling(): boolean {
    return this.openTunnel !== undefined;
  }

  /** The earlier requests on its connection have been answered. */
  start(now = this.arrivedAt): void {
    this.state = 'active';
    this.since = now;
    this.context.writes.add(this);
  }

  /** By now a small body has usually arrived too, so it goes on together with the head, or is refused with it. */
  flush(): void {
    if (this.state !== 'active') return;
    if (this.head.isFinalRecipient) this.answer(finalRecipientAnswer(this.request));
    else this.place();
  }

  assign(target: Upstream): void {
    const now = performance.now();
    const kind = this.failure ? 'retry' : this.head.idempotent && !this.upload ? 'repeatable' : 'unrepeatable';
    this.attempt = new Attempt(target, target.request(this.head, kind, now), this, this.context, now);
  }

  reject(refusal: Refusal = { status: 502, reason: `the back end failed (${this.failure})` }): void {
    this.refuse(refusal);
  }

  commit(head: ResponseHead, target: Upstream, now: number): void {
    const { context } = this;
    if (context.sticky && target.stickyToken !== this.stickyToken) {
      head.headers.push(
        'Set-Cookie',
        context.sticky.header(target.stickyToken, this.client.clientOrigin.scheme === 'https'),
      );
    }
    this.reply.begin(head, context.closing);
    this.committed = true;
    context.answered(head.status, now - this.arrivedAt, this.isDemand);
    target.answered(head.status, now - this.arrivedAt);
  }

  complete(rest: Buffer | undefined, trailers: RawHeaders, now: number): void {
    this.reply.end(rest, trailers);
    this.finish(now);
  }

  tunnel(backend: Socket): void {
    this.openTunnel = new Tunnel(this.client.socket, backend);
  }

  /** Tries elsewhere if the back end got nothing, or the request may be repeated and the client has seen nothing. */
  attemptFailed(reason: string): void {
    const { attempt, context } = this;
    if (!attempt) return;
    this.failure = reason;
    if (!attempt.metStaleConnection) {
      attempt.target.failed(reason, attempt.sent);
      this.tried.push(attempt.target);
    }
    if (attempt.sent && (!this.repeatable || ++this.sends === MAX_SENDS)) return this.reject();

    this.upload?.suspend();
    this.endAttempt(performance.now());
    context.retries++;
    this.place();
  }

  /** The client can take more data. */
  resume(): void {
    this.attempt?.resume();
  }

  /** Ends the exchange if the side that it waits for has been silent for too long. */
  enforceTimeouts(now: number): void {
    const { attempt, upload, openTunnel, client } = this;
    const { settings, balancer } = this.context;
    const lastActivityAt = Math.max(
      attempt?.lastActivityAt ?? this.since,
      upload?.lastActivityAt ?? 0,
      openTunnel?.lastActivityAt ?? 0,
    );
    const silentFor = (seconds: number): boolean => now - lastActivityAt > seconds * 1000;

    if (this.state === 'over') {
      if (silentFor(settings.clientTimeout)) client.abort();
    } else if (!attempt) {
      balancer.expire(this, this.since, now);
    } else if (!attempt.sent) {
      if (now - lastActivityAt > PROBE_TIMEOUT_MS) this.attemptFailed('ETIMEDOUT');
    } else if (client.socket.writableNeedDrain || this.awaitsBody()) {
      if (silentFor(settings.clientTimeout)) this.refuse({ status: 408, reason: 'the request body stopped coming' });
    } else if (silentFor(attempt.openEnded ? settings.streamTimeout : settings.responseTimeout)) {
      if (!attempt.openEnded) attempt.target.failed('it did not answer in time');
      this.refuse({ status: 504, reason: `the back end did not answer in ${settings.responseTimeout} s` });
    }
  }

  /** Gives the request up without an answer. */
  cancel(): void {
    if (this.state !== 'over') this.finish(performance.now());
  }

  /** An uptime monitor's request does not wait for a first back end, since a request that waits wakes the fleet. */
  private place(): void {
    const { balancer } = this.context;
    if (this.isDemand || balancer.hasBackends) balancer.place(this);
    else if (balancer.noBackendReason === 'asleep' || balancer.noBackendReason === 'booting')
      this.answer(asleepAnswer());
    else this.refuse({ status: 503, reason: 'no back end is ready' });
  }

  private awaitsBody(): boolean {
    const { upload } = this;
    return upload !== undefined && upload.awaitsClient && (upload.begun || !this.head.expects);
  }

  /** Answers with an error of the proxy's own. If a response has already begun, it aborts the connection instead. */
  private refuse(refusal: Refusal): void {
    if (!this.committed && this.upload && !this.request.complete) return this.client.refuseAndClose(refusal);
    if (!this.tunnelling) this.context.traffic.errors++;
    if (!this.committed) return this.answer(refusalAnswer(refusal));
    this.cancel();
    this.client.abort();
  }

  private answer({ head, body }: OwnAnswer): void {
    this.committed = true;
    this.reply.begin(head, this.context.closing);
    this.complete(this.head.method === 'HEAD' ? undefined : body, [], performance.now());
  }

  private finish(now: number): void {
    this.state = 'over';
    this.context.balancer.withdraw(this);
    this.upload?.discard();
    this.openTunnel?.close();
    this.endAttempt(now);
  }

  private endAttempt(now: number): void {
    const { attempt } = this;
    this.attempt = undefined;
    this.since = now;
    attempt?.end(now);
  }
}
