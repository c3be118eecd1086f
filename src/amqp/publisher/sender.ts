import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { reasonOf } from '../../values';
import type { Broker } from '../broker';
import { Connection } from '../connection';
import { ACCESS_REFUSED, brokerWords, isAboutMessage, NACKED, NOT_FOUND, type AmqpError } from '../errors';
import { missingExchange } from '../exchange';
import { explainReturn } from '../outgoing';
import { bytesOf } from '../../messages/queue';
import { writeInBatches } from '../wire';
import type { OutboxEntry } from './entry';
import type { Refusal, Sender, SenderListener } from './types';
import { ConfirmWindow } from './window';

/** What lives as long as one connection. */
interface Session {
  model: ChannelModel;
  fail(error: Error): void;
  batchWrites(): void;
}

/** How often a missing exchange is looked for. */
const EXCHANGE_POLL_MS = 500;

/** Publishes on a confirm channel, which it replaces whenever the broker has closed it or has nacked on it. */
export class RabbitSender implements Sender {
  private link: Sender['state'] = { phase: 'idle' };
  private readonly window = new ConfirmWindow<OutboxEntry>();
  private readonly unroutable = new Set<OutboxEntry>();
  private connection: Connection | undefined;
  private session: Session | undefined;
  private channel: ConfirmChannel | undefined;
  private noExchange: string | undefined;
  /** Nothing more is sent on this channel. It is replaced when the broker has answered the rest. */
  private needsNewChannel = false;

  constructor(
    private readonly broker: Broker,
    private readonly options: { name: string; exchange: string; autoStart: boolean },
    private readonly listener: SenderListener,
  ) {
    if (options.autoStart) this.connect();
  }

  connect(): void {
    this.link = { phase: 'connecting' };
    this.connection = new Connection(this.broker, this.options.name, {
      open: (model, fail) => this.open(model, fail),
      lost: (error, isFirst) => this.lost(error, isFirst),
    });
  }

  get state(): Sender['state'] {
    return this.link;
  }

  get inFlight(): number {
    return this.window.size;
  }

  admits(entry?: OutboxEntry): boolean {
    return (
      this.noExchange !== undefined ||
      (this.channel !== undefined && !this.needsNewChannel && this.window.admits(entry))
    );
  }

  send(entry: OutboxEntry): void {
    if (this.noExchange) return this.listener.refused(entry, { of: 'all', reason: this.noExchange });
    const [channel, session] = [this.channel!, this.session!];
    const { routingKey, content, properties } = entry.outgoing;
    try {
      channel.publish(this.options.exchange, routingKey, bytesOf(content), properties, (nack) => {
        if (channel === this.channel) this.answered(session, entry, nack !== null);
      });
    } catch (error) {
      if ((error as Error).name !== 'IllegalOperationError') {
        return this.listener.failed(entry, `Check msg.amqp.properties, which cannot be encoded: ${reasonOf(error)}`);
      }
      // The channel is closing. The message goes back with the others.
      this.needsNewChannel = true;
    }
    this.window.add(entry);
    session.batchWrites();
  }

  async close(): Promise<void> {
    this.session = this.noExchange = undefined;
    this.dropChannel();
    await this.connection?.close();
  }

  private async open(model: ChannelModel, fail: (error: Error) => void): Promise<void> {
    this.session = { model, fail, batchWrites: writeInBatches(model) };
    model.on('blocked', (reason: string) => this.report('blocked', `blocked by the broker: ${reason}`));
    model.on('unblocked', () => this.report('open'));
    this.report('connecting');
    await this.openChannel(this.session);
  }

  private lost(error: AmqpError, isFirst: boolean): void {
    this.session = this.noExchange = undefined;
    this.dropChannel(isAboutMessage(error) ? error : undefined);
    this.report('away', error.message);
    if (isFirst) this.listener.lost(error.message);
  }

  private async openChannel(session: Session): Promise<void> {
    const missing = await missingExchange(session.model, this.options.exchange);
    if (session !== this.session) return;
    this.noExchange = missing;
    if (missing) {
      this.report('connecting', missing);
      return this.replaceChannel(session, EXCHANGE_POLL_MS);
    }

    const channel = await session.model.createConfirmChannel();
    channel.on('error', (error: AmqpError) => {
      if (channel !== this.channel) return;
      this.dropChannel(error.code === NOT_FOUND ? undefined : error);
      this.replaceChannel(session);
    });
    channel.on('return', (message) => {
      const entry = this.window.findReturned(message, this.unroutable);
      if (entry) this.unroutable.add(entry);
    });
    // Before amqplib's own listener, which fails the unconfirmed messages as if the broker had nacked them.
    channel.prependListener('close', () => channel === this.channel && (this.channel = undefined));
    if (session !== this.session) return;
    this.channel = channel;
    if (this.link.phase === 'connecting') this.report('open');
    else this.listener.changed();
  }

  private replaceChannel(session: Session, afterMs = 0): void {
    sleep(afterMs, undefined, { ref: false })
      .then(() => (session === this.session ? this.openChannel(session) : undefined))
      .catch((error: Error) => session.fail(error));
  }

  private answered(session: Session, entry: OutboxEntry, isNacked: boolean): void {
    const { exchange } = this.options;
    const isUnroutable = this.unroutable.size > 0 && this.unroutable.delete(entry);
    this.window.remove(entry, !isNacked);
    // A channel that a quorum queue has nacked while it had no leader goes on nacking for ever.
    this.needsNewChannel ||= isNacked;
    if (this.needsNewChannel && !this.window.size) {
      this.channel?.close().catch(() => {});
      this.dropChannel();
      this.replaceChannel(session);
    }

    if (!isNacked && !isUnroutable) return this.listener.confirmed(entry);
    const nacked = exchange ? `${NACKED}. Each try gives the exchange's other queues a copy` : NACKED;
    const reason = isNacked ? nacked : explainReturn({ exchange, routingKey: entry.outgoing.routingKey });
    this.listener.refused(entry, { of: 'key', reason, mayHaveArrived: isNacked && exchange !== '' });
  }

  /**
   * Gives back what is unconfirmed. With an `error`, the broker closed the channel over one of those messages. It does
   * not say which, so several are then sent one at a time.
   */
  private dropChannel(error?: AmqpError): void {
    const refusal = error && refusalOf(error);
    const isKnown = refusal !== undefined && (refusal.of === 'all' || this.window.size === 1);
    const entries = this.window.empty({ suspected: refusal !== undefined && !isKnown });
    this.unroutable.clear();
    this.channel = undefined;
    this.needsNewChannel = false;
    for (const entry of entries) {
      if (isKnown) this.listener.refused(entry, refusal);
      else this.listener.returned(entry);
    }
  }

  private report(phase: Sender['state']['phase'], fault?: string): void {
    this.link = { phase, fault };
    this.listener.changed();
  }
}

function refusalOf(error: AmqpError): Refusal {
  const words = brokerWords(error);
  if (error.code !== ACCESS_REFUSED)
    return { of: 'message', reason: `Check the message, since the broker refused it: ${words}` };
  const reason = `Check the user's write permission, since the broker refused it: ${words}`;
  return { of: words.includes("access to topic '") ? 'key' : 'all', reason };
}
