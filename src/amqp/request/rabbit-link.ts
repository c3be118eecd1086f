import type { ChannelModel, ConfirmChannel, Message as AmqpMessage } from 'amqplib';
import { loginOf, type Broker } from '../broker';
import { Connection } from '../connection';
import { NACKED } from '../errors';
import { missingExchange } from '../exchange';
import { exactMessage } from '../incoming';
import { DIRECT_REPLY_TO, bytesOf, type Outgoing } from '../../messages/queue';
import { explainReturn } from '../outgoing';
import { captureHeaders, writeInBatches } from '../wire';
import type { LinkListener, RequestLink } from './requester';

interface Session {
  channel: ConfirmChannel;
  fail(error: Error): void;
  batchWrites(): void;
}

/** Sends requests to RabbitMQ, and gets their replies by its direct reply-to. */
export class RabbitRequestLink implements RequestLink {
  private readonly connection: Connection;
  private session: Session | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly options: { name: string; exchange: string },
    private readonly listener: LinkListener,
  ) {
    this.connection = new Connection(broker, options.name, {
      open: (model, fail) => this.open(model, fail),
      lost: (error, isFirst) => {
        this.session = undefined;
        listener.lost(error.message, isFirst);
      },
    });
  }

  get isConnected(): boolean {
    return this.session !== undefined;
  }

  send(id: string, { routingKey, content, properties }: Outgoing): void {
    const session = this.session!;
    // The broker would close the channel, and so fail every request in flight.
    if (properties.userId !== undefined && properties.userId !== loginOf(this.broker, this.broker.urls[0]).username) {
      throw new Error("msg.amqp.properties.userId must be the broker's User");
    }
    properties.replyTo = DIRECT_REPLY_TO;
    session.channel.publish(this.options.exchange, routingKey, bytesOf(content), properties, (nack) => {
      if (nack && session === this.session) this.nacked(id, session);
    });
    session.batchWrites();
  }

  close(): Promise<void> {
    this.session = undefined;
    return this.connection.close();
  }

  private async open(model: ChannelModel, fail: (error: Error) => void): Promise<void> {
    const { listener } = this;
    const missing = await missingExchange(model, this.options.exchange);
    if (missing) throw new Error(missing);
    const channel = await model.createConfirmChannel();
    channel.on('error', fail);
    channel.on('return', ({ fields, properties }) =>
      listener.failed(properties.correlationId as string, explainReturn(fields)),
    );
    // Before amqplib's own listener, which fails the unconfirmed messages as if the broker had nacked them.
    channel.prependListener('close', () => (this.session = undefined));
    model.on('blocked', (reason: string) => listener.connected(`blocked by the broker: ${reason}`));
    model.on('unblocked', () => listener.connected());

    const receive = (reply: AmqpMessage | null): void => {
      if (!reply) return fail(new Error('the broker ended the subscription to replies'));
      captureHeaders(model, reply);
      listener.replied(exactMessage(reply));
    };
    await channel.consume(DIRECT_REPLY_TO, receive, { noAck: true });
    this.session = { channel, fail, batchWrites: writeInBatches(model) };
    listener.connected();
  }

  /** A channel that a quorum queue has nacked while it had no leader goes on nacking, so it is replaced once it is idle. */
  private nacked(id: string, session: Session): void {
    this.listener.failed(id, NACKED);
    if (!this.listener.isBusy()) session.fail(new Error(NACKED));
  }
}
