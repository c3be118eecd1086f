import { randomUUID } from 'node:crypto';
import type { Message } from '../../messages';
import { reasonOf } from '../../values';
import type { QueueMessage } from '../../work/source';
import { readQueueMessage, type BodyFormat, type Incoming } from '../incoming';
import { ERROR_HEADER, type Outgoing } from '../../messages/queue';
import { outgoingOf } from '../outgoing';

export interface RequesterOptions {
  /** Empty for `msg.topic`. */
  routingKey: string;
  /** Seconds. */
  timeout: number;
  body: BodyFormat;
}

export interface RequesterListener {
  /** `connected` or `fault` has changed. */
  changed(): void;
  /** Once for each outage. */
  lost(reason: string): void;
}

/** The way to a broker. Requests are known by their correlation id. */
export interface RequestLink {
  readonly isConnected: boolean;
  /** Sets the reply address. Throws if the request cannot be sent. */
  send(id: string, request: Outgoing): void;
  close(): Promise<void>;
}

export interface LinkListener {
  replied(reply: QueueMessage): void;
  failed(id: string, reason: string): void;
  /** The link is connected. With a `fault`, the broker holds its requests up. */
  connected(fault?: string): void;
  lost(reason: string, isFirst: boolean): void;
  /** Whether a request awaits its reply. */
  isBusy(): boolean;
}

interface Call {
  /** Until it has been sent. */
  outgoing: Outgoing | undefined;
  timer: NodeJS.Timeout;
  resolve(reply: QueueMessage): void;
  reject(error: Error): void;
}

/** This many small requests take about 100 MB. A flow that sends more does not wait for its replies. */
const MAX_IN_FLIGHT = 100_000;

/** Calls an RPC server. A request is sent at most once, since the server may have acted on it. */
export class Requester {
  private problem: string | undefined;
  /** By correlation id. */
  private readonly calls = new Map<string, Call>();
  private readonly idPrefix = `${randomUUID()}-`;
  private lastId = 0;
  private readonly link: RequestLink;

  constructor(
    connect: (listener: LinkListener) => RequestLink,
    private readonly options: RequesterOptions,
    private readonly listener: RequesterListener,
  ) {
    this.link = connect({
      replied: (reply) => this.replied(reply),
      failed: (id, reason) => this.fail(id, reason),
      connected: (fault) => {
        this.report(fault);
        for (const [id, call] of this.calls) this.send(id, call);
      },
      lost: (reason, isFirst) => this.lost(reason, isFirst),
      isBusy: () => this.calls.size > 0,
    });
  }

  get connected(): boolean {
    return this.link.isConnected;
  }

  /** Why requests do not get through. */
  get fault(): string | undefined {
    return this.problem;
  }

  get inFlight(): number {
    return this.calls.size;
  }

  async request(msg: Message): Promise<Incoming> {
    const { routingKey, timeout, body } = this.options;
    if (this.calls.size >= MAX_IN_FLIGHT)
      throw new Error(`Send fewer at once: ${MAX_IN_FLIGHT} requests wait for their replies`);
    const outgoing = outgoingOf(msg, { destination: 'queue', routingKey, slashesToDots: false, persistent: false });
    const id = this.idPrefix + ++this.lastId;
    outgoing.properties.correlationId = id;
    // A request that nobody waits for any more is not worth serving.
    outgoing.properties.expiration = Math.ceil(timeout * 1000);

    const reply = await new Promise<QueueMessage>((resolve, reject) => {
      const timer = setTimeout(() => this.timedOut(id), timeout * 1000);
      const call = { outgoing, timer, resolve, reject };
      this.calls.set(id, call);
      this.send(id, call);
    });
    try {
      return await readQueueMessage(reply, body);
    } catch (error) {
      throw new Error(`Check Reply as, since the reply cannot be read: ${reasonOf(error)}`);
    }
  }

  close(): Promise<void> {
    for (const id of this.calls.keys()) this.fail(id, 'The request node was stopped before the reply came');
    return this.link.close();
  }

  private replied(reply: QueueMessage): void {
    const id = reply.properties.correlationId as string;
    const error = (reply.properties.headers as Record<string, unknown> | undefined)?.[ERROR_HEADER];
    if (typeof error === 'string') this.fail(id, `Check the server, which has parked the request: ${error}`);
    else this.take(id)?.resolve(reply);
  }

  private lost(reason: string, isFirst: boolean): void {
    for (const [id, { outgoing }] of this.calls) {
      const fate = outgoing ? 'The request was not sent' : 'The connection was lost before the reply came';
      this.fail(id, `${fate}. ${reason}`);
    }
    this.report(reason);
    if (isFirst) this.listener.lost(reason);
  }

  private send(id: string, call: Call): void {
    const { outgoing } = call;
    if (!this.link.isConnected || !outgoing) return;
    call.outgoing = undefined;
    try {
      this.link.send(id, outgoing);
    } catch (error) {
      this.fail(id, `The request was not sent: ${reasonOf(error)}`);
    }
  }

  private timedOut(id: string): void {
    const advice = this.fault ?? 'Check that the server runs and returns the correlation id, or raise Timeout';
    this.fail(id, `${advice}: timeout, no reply in ${this.options.timeout} s`);
  }

  private fail(id: string, reason: string): void {
    this.take(id)?.reject(new Error(reason));
  }

  /** A reply that is late, or comes twice, finds nothing. */
  private take(id: string): Call | undefined {
    const call = this.calls.get(id);
    this.calls.delete(id);
    clearTimeout(call?.timer);
    return call;
  }

  private report(fault: string | undefined): void {
    this.problem = fault;
    this.listener.changed();
  }
}
