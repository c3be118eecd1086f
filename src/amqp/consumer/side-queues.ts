import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ChannelModel, GetMessage } from 'amqplib';
import { shorten } from '../../values';
import { captureHeaders } from '../wire';
import { ifFound } from './channels';
import type { Copier, Route } from './copier';
import { copyOf, HEADERS, readMarks } from './copy';
import type { Delivery } from './delivery';
import { inspectQueue } from './inspect';
import type { CopyTarget } from './retries';
import { parkedArguments, Routes } from './routes';

export interface ParkedMessage {
  reason: string;
  attempts: number;
  routingKey: string;
  /** When it was parked. */
  timestamp: number | undefined;
  preview: string;
}

export interface SideQueueOptions {
  queue: string;
  /** Begins the names of the side queues. */
  stem: string;
  temporary: boolean;
}

/** One look at the parked queue takes at most this many messages, and stops once it has this many bytes. */
export const LOOK = { messages: 50, bytes: 32 * 2 ** 20 };
/** Parked messages are moved in batches of this size. */
const UNPARK_BATCH = { messages: 200, bytes: 32 * 2 ** 20 };
const RECOUNT = { tries: 40, gapMs: 25 };
const PREVIEW_LENGTH = 200;
/** Headers must fit into one frame. */
const REASON_LENGTH = 300;

/** The retry queues and the parked queue of one consumer. */
export class SideQueues implements CopyTarget {
  readonly routes: Routes;
  /** Set while the queue is known to be replicated. */
  replicated = false;
  /** As last counted; `undefined` while there is no parked queue. */
  parkedCount: number | undefined;
  /** One at a time: a look holds messages that a count or a move would miss. */
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: SideQueueOptions,
    private readonly copier: Copier,
  ) {
    this.routes = new Routes(options.queue, options.stem);
  }

  async retry(delivery: Delivery, seconds: number): Promise<void> {
    await this.send(delivery, seconds ? this.routes.delayed(seconds) : this.routes.back());
  }

  async park(delivery: Delivery, reason: string): Promise<void> {
    const more = { [HEADERS.reason]: shorten(reason, REASON_LENGTH), [HEADERS.parkedAt]: Date.now() };
    await this.send(delivery, this.routes.parked(this.replicated), more);
    this.parkedCount = (this.parkedCount ?? 0) + 1;
  }

  count(model: ChannelModel): Promise<void> {
    return this.inTurn(async () => {
      const found = await ifFound(model, (channel) => channel.checkQueue(this.routes.parkedQueue));
      this.parkedCount = found?.messageCount;
    });
  }

  /** The first parked messages. They are taken unacked, and handed back to their places. */
  look(limit: number): Promise<ParkedMessage[]> {
    return this.onParkedQueue([], async (channel, model, count) => {
      if (!count) return [];
      // One that somebody else declared may count each look as a delivery.
      const guess = { durable: true, autoDelete: false, arguments: parkedArguments(model, this.replicated) };
      if ((await inspectQueue(model, this.routes.parkedQueue, guess)).deliveryLimit < Infinity) return [];
      const messages = await this.take(channel, model, { ...LOOK, messages: Math.min(limit, LOOK.messages) });
      channel.nackAll(true);
      // A quorum queue counts them again only a moment later.
      for (let tries = 0; tries < RECOUNT.tries; tries++) {
        if ((await channel.checkQueue(this.routes.parkedQueue)).messageCount >= count) break;
        await sleep(RECOUNT.gapMs);
      }
      return messages.map(describeParked);
    });
  }

  /** Moves back those that are parked at present, with no attempts used. Returns how many. */
  unpark(): Promise<number> {
    return this.onParkedQueue(0, async (channel, model, count) => {
      let moved = 0;
      while (moved < count) {
        const messages = Math.min(count - moved, UNPARK_BATCH.messages);
        const batch = await this.take(channel, model, { ...UNPARK_BATCH, messages });
        if (!batch.length) break;

        const moves = batch.map((message) => this.sendBack(message).then(() => channel.ack(message)));
        await Promise.allSettled(moves);
        await Promise.all(moves);
        moved += batch.length;
        this.parkedCount = Math.max(0, (this.parkedCount ?? 0) - batch.length);
      }
      return moved;
    });
  }

  private send({ message, marks }: Delivery, route: Route, more = {}): Promise<void> {
    return this.copier.send(route, copyOf(message, this.options.stem, marks, { ...more, [HEADERS.route]: route.name }));
  }

  private async sendBack(message: GetMessage): Promise<void> {
    const { queue, stem, temporary } = this.options;
    const copy = copyOf(message, stem, { ...readMarks(message, stem), attempts: 0, excusedAt: undefined });
    if (!temporary) return this.copier.send(this.routes.back(), copy);
    // Only its own connection may bind a temporary queue.
    const direct: Route = { name: 'direct', exchange: '', declare: () => Promise.resolve() };
    return this.copier.send(direct, { ...copy, routingKey: queue });
  }

  private async take(channel: Channel, model: ChannelModel, most: typeof LOOK): Promise<GetMessage[]> {
    const messages: GetMessage[] = [];
    let bytes = 0;
    while (messages.length < most.messages && bytes < most.bytes) {
      const message = await channel.get(this.routes.parkedQueue);
      if (!message) break;
      captureHeaders(model, message);
      messages.push(message);
      bytes += message.content.length;
    }
    return messages;
  }

  private onParkedQueue<Result>(
    ifMissing: Result,
    step: (channel: Channel, model: ChannelModel, count: number) => Promise<Result>,
  ): Promise<Result> {
    return this.inTurn(async () => {
      const model = await this.copier.model();
      const result = await ifFound(model, async (channel) => {
        this.parkedCount = (await channel.checkQueue(this.routes.parkedQueue)).messageCount;
        return step(channel, model, this.parkedCount);
      });
      if (result === undefined) this.parkedCount = undefined;
      return result ?? ifMissing;
    });
  }

  private inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.turn.then(step);
    this.turn = result.catch(() => {});
    return result;
  }
}

function describeParked({ fields, properties, content }: GetMessage): ParkedMessage {
  const headers: Record<string, unknown> = properties.headers ?? {};
  const text = (name: string): string | undefined => (typeof headers[name] === 'string' ? headers[name] : undefined);
  return {
    reason: text(HEADERS.reason) ?? '',
    attempts: Number(headers[HEADERS.attempts]) || 0,
    routingKey: text(HEADERS.routingKey) ?? fields.routingKey,
    timestamp: Number(headers[HEADERS.parkedAt]) || undefined,
    preview: shorten(content.toString('utf8', 0, 4 * PREVIEW_LENGTH + 1), PREVIEW_LENGTH),
  };
}
