import type { ChannelModel, ConfirmChannel } from 'amqplib';
import type { Broker } from '../broker';
import { Connection } from '../connection';
import { ACCESS_REFUSED, brokerWords, type AmqpError } from '../errors';
import type { Copy } from './copy';

/** Where a copy is published, and what must exist for it to arrive. */
export interface Route {
  /** Tells the routes of one consumer apart. */
  name: string;
  /** Resolves with the exchange to publish to. */
  declare(model: ChannelModel): Promise<string>;
}

interface Open {
  model: ChannelModel;
  channel: ConfirmChannel;
  declared: Map<string, Promise<string>>;
  /** How many copies no queue took. */
  returned: number;
  error?: AmqpError;
}

/** The connection was lost before the broker had confirmed or refused the copy. */
export class CopyInterrupted extends Error {}

/** A refusal for lack of rights is remembered this long, so that not every message asks again. */
const REFUSAL_MS = 4000;

/**
 * Publishes copies and waits for their confirms. It connects when first needed, and apart from the consumer: a broker
 * that is short of memory stops reading from a connection that publishes, and would not see the acks that relieve it.
 */
export class Copier {
  private blockedBy: string | undefined;
  private connection: Connection | undefined;
  private open: Open | undefined;
  private waiting: { resolve: (open: Open) => void; reject: (error: Error) => void }[] = [];
  private failures = 0;
  private readonly refusals = new Map<string, { error: Error; until: number }>();
  private closed = false;

  constructor(
    private readonly broker: Broker,
    private readonly name: string,
  ) {}

  /** Why the broker takes no messages at present. */
  get blocked(): string | undefined {
    return this.blockedBy;
  }

  async model(): Promise<ChannelModel> {
    return (await this.connected()).model;
  }

  /** Connects and declares the route, so that its first copy need not wait for that. */
  async prepare(route: Route): Promise<void> {
    await declareOnce(await this.connected(), route);
  }

  /** Resolves with the exchange that took the copy. */
  async send(route: Route, copy: Copy): Promise<string> {
    const refusal = this.refusals.get(route.name);
    if (refusal && performance.now() < refusal.until) throw refusal.error;
    const open = await this.connected();
    try {
      // A queue may have been deleted since it was declared. The second try declares it again.
      const exchange = (await publish(open, route, copy)) ?? (await publish(open, route, copy));
      if (exchange === undefined) throw new Error('no queue took it');
      return exchange;
    } catch (caught) {
      const cause = open.error ?? (caught as AmqpError);
      if (!open.error && open !== this.open) throw new CopyInterrupted(brokerWords(cause));
      const error = new Error(brokerWords(cause));
      if (cause.code === ACCESS_REFUSED)
        this.refusals.set(route.name, { error, until: performance.now() + REFUSAL_MS });
      throw error;
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    this.rejectWaiting(new Error('the consumer has stopped'));
    await this.connection?.close();
  }

  private connected(): Open | Promise<Open> {
    if (this.closed) throw new Error('the consumer has stopped');
    if (this.open) return this.open;
    this.connection ??= new Connection(this.broker, this.name, {
      open: (model, fail) => this.setUp(model, fail),
      lost: (error) => {
        this.open = this.blockedBy = undefined;
        if (++this.failures > this.broker.urls.length) this.rejectWaiting(error);
      },
    });
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  private async setUp(model: ChannelModel, fail: (error: Error) => void): Promise<void> {
    model
      .on('blocked', (reason: string) => (this.blockedBy = reason))
      .on('unblocked', () => (this.blockedBy = undefined));
    const open: Open = { model, channel: await model.createConfirmChannel(), declared: new Map(), returned: 0 };
    open.channel.on('error', (error: AmqpError) => fail((open.error = error)));
    open.channel.on('return', () => {
      open.returned++;
      open.declared.clear();
    });
    this.open = open;
    this.failures = 0;
    for (const { resolve } of this.waiting.splice(0)) resolve(open);
  }

  private rejectWaiting(error: Error): void {
    for (const { reject } of this.waiting.splice(0)) reject(error);
  }
}

function declareOnce({ model, declared }: Open, route: Route): Promise<string> {
  if (!declared.has(route.name)) declared.set(route.name, route.declare(model));
  return declared.get(route.name)!.catch((error: Error) => {
    declared.delete(route.name);
    throw error;
  });
}

/**
 * Returns the exchange if the copy is sure to be in a queue.
 * A return does not say which copy it is about, so it counts for all unconfirmed ones.
 */
async function publish(
  open: Open,
  route: Route,
  { routingKey, content, properties }: Copy,
): Promise<string | undefined> {
  const exchange = await declareOnce(open, route);
  const { channel, returned } = open;
  await new Promise<void>((resolve, reject) => {
    channel.publish(exchange, routingKey, content, properties, (error?: Error) => (error ? reject(error) : resolve()));
  });
  return open.returned === returned ? exchange : undefined;
}
