import { randomUUID } from 'node:crypto';
import type { ChannelModel, ConfirmChannel, Message as AmqpMessage } from 'amqplib';
import type { Message } from '../messages';
import { reasonOf } from '../values';
import { loginOf, type Broker } from './broker';
import { Connection } from './connection';
import { NACKED } from './errors';
import { missingExchange } from './exchange';
import { readMessage, type BodyFormat, type Incoming } from './incoming';
import { DIRECT_REPLY_TO, explainReturn, outgoingOf, type Outgoing } from './outgoing';
import { bytesOf } from './outgoing-body';
import { captureHeaders, writeInBatches } from './wire';

export interface RequesterOptions {
  name: string;
  exchange: string;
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

interface Session {
  channel: ConfirmChannel;
  fail(error: Error): void;
  batchWrites(): void;
}

interface Call {
  /** Until it has been sent. */
  outgoing: Outgoing | undefined;
  timer: NodeJS.Timeout;
  resolve(reply: AmqpMessage): void;
  reject(error: Error): void;
}

/** Some 100 MB of small requests. More than this is a flow that does not wait for its answers. */
const MOST_IN_FLIGHT = 100_000;

/** Calls an RPC server by direct reply-to. A request is sent at most once, since the server may have acted on it. */
export class Requester {
  /** Why there is no connection. */
  fault: string | undefined;
  /** By correlation id. */
  private readonly calls = new Map<string, Call>();
  private readonly idPrefix = `${randomUUID()}-`;
  private lastId = 0;
  private readonly connection: Connection;
  private session: Session | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly options: RequesterOptions,
    private readonly listener: RequesterListener,
  ) {
    this.connection = new Connection(broker, options.name, {
      open: (model, fail) => this.open(model, fail),
      lost: (error, isFirst) => this.lost(error.message, isFirst),
    });
  }

  get connected(): boolean {
    return this.session !== undefined;
  }

  get inFlight(): number {
    return this.calls.size;
  }

  async request(msg: Message): Promise<Incoming> {
    const { routingKey, timeout, body } = this.options;
    if (this.calls.size >= MOST_IN_FLIGHT) throw new Error(`Send fewer at once: ${MOST_IN_FLIGHT} await their replies`);
    const outgoing = outgoingOf(msg, { destination: 'queue', routingKey, slashesToDots: false, persistent: false });
    const { properties } = outgoing;
    // The broker would close the channel, and so fail every request in flight.
    if (properties.userId !== undefined && properties.userId !== loginOf(this.broker, this.broker.urls[0]).username) {
      throw new Error("msg.amqp.properties.userId must be the broker's User");
    }
    const id = this.idPrefix + ++this.lastId;
    properties.correlationId = id;
    properties.replyTo = DIRECT_REPLY_TO;
    // A request that nobody waits for any more is not worth serving.
    properties.expiration = Math.ceil(timeout * 1000);

    const reply = await new Promise<AmqpMessage>((resolve, reject) => {
      const timer = setTimeout(() => this.timedOut(id), timeout * 1000);
      const call = { outgoing, timer, resolve, reject };
      this.calls.set(id, call);
      this.send(id, call);
    });
    try {
      return await readMessage(reply, body);
    } catch (error) {
      throw new Error(`Check Reply as, since the reply cannot be read: ${reasonOf(error)}`);
    }
  }

  close(): Promise<void> {
    this.session = undefined;
    for (const id of this.calls.keys()) this.fail(id, 'The request node was stopped before the reply came');
    return this.connection.close();
  }

  private async open(model: ChannelModel, fail: (error: Error) => void): Promise<void> {
    const missing = await missingExchange(model, this.options.exchange);
    if (missing) throw new Error(missing);
    const channel = await model.createConfirmChannel();
    channel.on('error', fail);
    channel.on('return', ({ fields, properties }) =>
      this.fail(properties.correlationId as string, explainReturn(fields)),
    );
    // Before amqplib's own listener, which fails the unconfirmed messages as if the broker had nacked them.
    channel.prependListener('close', () => (this.session = undefined));
    model.on('blocked', (reason: string) => this.report(`blocked by the broker: ${reason}`));
    model.on('unblocked', () => this.report(undefined));

    const receive = (reply: AmqpMessage | null): void => {
      if (!reply) return fail(new Error('the broker ended the subscription to replies'));
      captureHeaders(model, reply);
      this.take(reply.properties.correlationId as string)?.resolve(reply);
    };
    await channel.consume(DIRECT_REPLY_TO, receive, { noAck: true });
    this.session = { channel, fail, batchWrites: writeInBatches(model) };
    this.report(undefined);
    for (const [id, call] of this.calls) this.send(id, call);
  }

  private lost(reason: string, isFirst: boolean): void {
    this.session = undefined;
    for (const [id, { outgoing }] of this.calls) {
      const fate = outgoing ? 'The request was not sent' : 'The connection was lost before the reply came';
      this.fail(id, `${fate}. ${reason}`);
    }
    this.report(reason);
    if (isFirst) this.listener.lost(reason);
  }

  private send(id: string, call: Call): void {
    const { session } = this;
    if (!session || !call.outgoing) return;
    const { routingKey, content, properties } = call.outgoing;
    call.outgoing = undefined;
    try {
      session.channel.publish(this.options.exchange, routingKey, bytesOf(content), properties, (nack) => {
        if (nack && session === this.session) this.nacked(id, session);
      });
      session.batchWrites();
    } catch (error) {
      this.fail(id, `The request was not sent: ${reasonOf(error)}`);
    }
  }

  /** A channel that a quorum queue has nacked while it had no leader goes on nacking, so it is replaced once it is idle. */
  private nacked(id: string, session: Session): void {
    this.fail(id, NACKED);
    if (!this.calls.size) session.fail(new Error(NACKED));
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
    this.fault = fault;
    this.listener.changed();
  }
}
