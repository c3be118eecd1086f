/**
 * The queues beside a consumer's own, each declared when it is first needed:
 *
 *     Q.retry ─┬─▶ Q.retry.1s, Q.retry.2s, … ── when its time is up ──▶ Q.return ──▶ Q
 *              └─▶ Q.parked
 *
 * `Q.retry` routes by a header and `Q.return` is a fanout, so a copy keeps its routing key, by which a dead-letter
 * exchange on Q would route it.
 */
import type { Channel, ChannelModel } from 'amqplib';
import { ifFound, majorVersion, onChannel } from './channels';
import type { Route } from './copier';
import { HEADERS } from './copy';
import { DEAD_LETTER_EXCHANGE, DELIVERY_LIMIT, QUEUE_TYPE } from './inspect';

/** The parked queue is `replicated` if its queue is. It has no delivery limit, so that looking into it drops nothing. */
export function parkedArguments(model: ChannelModel, replicated: boolean): Record<string, unknown> {
  if (!replicated) return { [QUEUE_TYPE]: 'classic' };
  return { [QUEUE_TYPE]: 'quorum', ...(majorVersion(model) >= 4 && { [DELIVERY_LIMIT]: -1 }) };
}

export class Routes {
  readonly parkedQueue: string;
  private readonly retryExchange: string;
  private readonly returnExchange: string;

  /** `stem` begins each name. It is the queue's, unless that is temporary. */
  constructor(
    private readonly queue: string,
    stem: string,
  ) {
    this.parkedQueue = `${stem}.parked`;
    this.retryExchange = `${stem}.retry`;
    this.returnExchange = `${stem}.return`;
  }

  /** Straight back to the queue. */
  back(): Route {
    const declare: Route['declare'] = (model) => onChannel(model, (channel) => this.declareReturn(channel));
    return { name: 'back', exchange: this.returnExchange, declare };
  }

  /** Only a quorum queue keeps a message that has expired until the next queue has confirmed it. */
  delayed(seconds: number): Route {
    const milliseconds = Math.round(1000 * seconds);
    const name = `${milliseconds / 1000}s`;
    const queue = `${this.retryExchange}.${name}`;
    const queueArguments = {
      [QUEUE_TYPE]: 'quorum',
      'x-message-ttl': milliseconds,
      [DEAD_LETTER_EXCHANGE]: this.returnExchange,
      'x-dead-letter-strategy': 'at-least-once',
      'x-overflow': 'reject-publish',
    };
    const declare: Route['declare'] = (model) =>
      onChannel(model, async (channel) => {
        await this.declareReturn(channel);
        await channel.assertQueue(queue, { arguments: queueArguments });
        await this.bind(channel, queue, name);
      });
    return { name, exchange: this.retryExchange, declare };
  }

  parked(replicated: boolean): Route {
    const { parkedQueue } = this;
    const name = 'parked';
    const declare: Route['declare'] = async (model) => {
      const queueArguments = parkedArguments(model, replicated);
      const exists = await ifFound(model, (channel) => channel.checkQueue(parkedQueue));
      await onChannel(model, async (channel) => {
        if (!exists) await channel.assertQueue(parkedQueue, { arguments: queueArguments });
        await this.bind(channel, parkedQueue, name);
      });
    };
    return { name, exchange: this.retryExchange, declare };
  }

  /** A queue that was deleted and declared again has lost its binding, while retries may still wait for it. */
  async rebind(model: ChannelModel): Promise<void> {
    await ifFound(model, (channel) => channel.bindQueue(this.queue, this.returnExchange, ''));
  }

  private async declareReturn(channel: Channel): Promise<void> {
    await channel.assertExchange(this.returnExchange, 'fanout');
    await channel.bindQueue(this.queue, this.returnExchange, '');
  }

  private async bind(channel: Channel, queue: string, route: string): Promise<void> {
    await channel.assertExchange(this.retryExchange, 'headers');
    await channel.bindQueue(queue, this.retryExchange, '', { 'x-match': 'all', [HEADERS.route]: route });
  }
}
