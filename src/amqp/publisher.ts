import type { ChannelModel, ConfirmChannel, Message } from 'amqplib';
import { reasonOf } from '../values';
import type { AmqpError } from './errors';
import { Fifo } from './fifo';
import type { Broker } from './broker';
import { Connection } from './connection';
import { waitAtMost } from './wait';
import type { Outgoing } from './outgoing';

export interface PublisherOptions {
  name: string;
  exchange: string;
  /** The most messages that may wait to be sent or confirmed. */
  buffer: number;
}

export interface PublisherListener {
  /** The connection, or one of the publisher's counts, has changed. */
  changed(): void;
  lost(error: Error, news: boolean): void;
}

interface Pending {
  outgoing: Outgoing;
  resolve(): void;
  reject(error: Error): void;
}

const BUFFER_BYTES = 256 * 2 ** 20;
/** The most that is sent ahead of the confirms, and so the most that a lost connection can duplicate. */
const WINDOW = { count: 2000, bytes: 8 * 2 ** 20 };
/** Waiting messages have this long to be confirmed when the node closes. */
const GRACE_MS = 5000;
/** The broker was shut down, or its operator closed the connection: no fault of any message. */
const CONNECTION_FORCED = 320;

/** Publishes in order, at least once: what a lost connection left unconfirmed is sent again. It connects on first use. */
export class Publisher {
  confirmed = 0;
  /** Why the broker has stopped reading, while it has. */
  blocked: string | undefined;
  private readonly queue = new Fifo<Pending>();
  /** Oldest first. */
  private readonly unconfirmed = new Set<Pending>();
  private bytes = 0;
  private unconfirmedBytes = 0;
  private link: Connection | undefined;
  private channel: ConfirmChannel | undefined;
  private emptied: (() => void) | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly options: PublisherOptions,
    private readonly listener: PublisherListener,
  ) {}

  get waiting(): number {
    return this.queue.length + this.unconfirmed.size;
  }

  get connected(): boolean {
    return this.channel !== undefined;
  }

  /** Resolves when the broker has confirmed that a queue took the message. */
  publish(outgoing: Outgoing): Promise<void> {
    const { buffer, name } = this.options;
    if (this.waiting >= buffer) throw new Error(`not published: the buffer of ${buffer} messages is full`);
    if (this.bytes + outgoing.content.length > BUFFER_BYTES) throw new Error('not published: over 256 MB would wait');
    this.link ??= new Connection(this.broker, name, {
      open: (connection, fail) => this.open(connection, fail),
      lost: (error, news) => this.lost(error, news),
    });
    return new Promise((resolve, reject) => {
      this.bytes += outgoing.content.length;
      this.queue.push({ outgoing, resolve, reject });
      this.send();
    });
  }

  async close(): Promise<void> {
    if (this.waiting) await waitAtMost(new Promise<void>((resolve) => (this.emptied = resolve)), GRACE_MS);
    await this.link?.close();
    this.takeBack();
    const error = new Error('not confirmed: the publisher was stopped first');
    while (this.queue.length) this.finish(this.queue.shift()!, error);
  }

  private async open(connection: ChannelModel, fail: (error: Error) => void): Promise<void> {
    const block = (reason?: string): void => {
      this.blocked = reason;
      this.listener.changed();
    };
    connection.on('blocked', block).on('unblocked', block);
    const channel = await connection.createConfirmChannel();
    channel.on('error', fail).on('return', (message) => this.returned(message));
    // Before amqplib's own listener, which fails the unconfirmed messages as if the broker had refused them.
    channel.prependListener('close', () => (this.channel = undefined));
    this.channel = channel;
    this.send();
  }

  private lost(error: AmqpError, news: boolean): void {
    // What the broker has refused it would refuse again, and it does not say which message that was.
    const refusal = typeof error.code === 'number' && error.code !== CONNECTION_FORCED && this.unconfirmed.size > 0;
    this.channel = this.blocked = undefined;
    if (refusal)
      for (const pending of this.unconfirmed) this.finish(pending, new Error(`not confirmed: ${error.message}`));
    else this.takeBack();
    this.listener.lost(error, news && !refusal);
  }

  private takeBack(): void {
    for (const pending of [...this.unconfirmed].reverse()) this.queue.unshift(pending);
    this.unconfirmed.clear();
    this.unconfirmedBytes = 0;
  }

  private send(): void {
    const { channel, queue, unconfirmed } = this;
    while (channel && queue.length && unconfirmed.size < WINDOW.count && this.unconfirmedBytes < WINDOW.bytes) {
      const pending = queue.shift()!;
      const { routingKey, content, properties } = pending.outgoing;
      unconfirmed.add(pending);
      this.unconfirmedBytes += content.length;
      try {
        channel.publish(this.options.exchange, routingKey, content, properties, (nack) => {
          if (channel !== this.channel || !unconfirmed.has(pending)) return;
          this.finish(pending, nack ? new Error('not published: the queue is full, or failed') : undefined);
          this.send();
        });
      } catch (error) {
        this.finish(pending, new Error(`not published: ${reasonOf(error)}`));
      }
    }
    this.listener.changed();
  }

  /** A return bears no sequence number. It comes in order and before the confirm, so it is the oldest message like it. */
  private returned({ fields, content, properties }: Message): void {
    const headers = JSON.stringify(properties.headers ?? {});
    let match: Pending | undefined;
    for (const pending of this.unconfirmed) {
      const { outgoing } = pending;
      if (outgoing.routingKey !== fields.routingKey || !outgoing.content.equals(content)) continue;
      const twin = JSON.stringify(outgoing.properties.headers ?? {}) === headers;
      if (twin || !match) match = pending;
      if (twin) break;
    }
    const reason = fields.exchange
      ? `exchange "${fields.exchange}" has no route for "${fields.routingKey}"`
      : `there is no queue "${fields.routingKey}"`;
    if (match) this.finish(match, new Error(`unroutable: ${reason}`));
    this.send();
  }

  private finish(pending: Pending, error?: Error): void {
    const { length } = pending.outgoing.content;
    this.bytes -= length;
    if (this.unconfirmed.delete(pending)) this.unconfirmedBytes -= length;
    if (error) {
      pending.reject(error);
    } else {
      this.confirmed++;
      pending.resolve();
    }
    if (!this.waiting) this.emptied?.();
  }
}
