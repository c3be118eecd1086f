import type { Channel, ConsumeMessage } from 'amqplib';
import type { Outcome } from './types';

export interface SubscriptionOptions {
  queue: string;
  exclusive: boolean;
}

export interface SubscriptionListener {
  received(message: ConsumeMessage): void;
  failed(error: Error): void;
}

/** A small shortfall waits this long for more to join it. */
const TOP_UP_MS = 20;
/** A new consumer that has had nothing for this long may have been overlooked. */
const SILENCE_MS = 50;
/** The flow is brisk after this many settlements more than a window, with no longer gap between them. */
const BRISK = { count: 100, gapMs: 50 };

/**
 * The broker's side of a consumer: it keeps the number of unacked messages at a target that may change, and sends acks.
 *
 * Without global QoS, which quorum queues refuse, a window is fixed when a consumer subscribes. So a new consumer takes
 * over, and only then is the old one cancelled, lest an auto-delete queue vanish. The messages of earlier consumers stay
 * unacked and do not count against the new window, so the broker's count can reach
 *
 *     reach = window + earlier.
 *
 * The new window is therefore target − held, at least 1, and is topped up in the same way as earlier messages settle.
 * That is exact, but would never end in a busy flow. Once the flow is seen to move, one last consumer takes the whole
 * target; the surplus, under one window, waits in the gate and is gone when the messages before it are.
 */
export class Subscription {
  private consumerTag = '';
  private consumers = 0;
  private window = 0;
  /** Delivery tags, oldest first. */
  private readonly unsettled = new Set<number>();
  /** How many of them came through the present consumer. */
  private current = 0;
  private lastTag = 0;
  private lastTagAtChange = 0;
  /** Messages that have both arrived and been settled since the target changed. */
  private turnover = 0;
  private streak = 0;
  private flushedAt = 0;
  private settled: { message: ConsumeMessage; outcome: Outcome }[] = [];
  private flushing: NodeJS.Immediate | undefined;
  private topUp: NodeJS.Timeout | undefined;
  private silence: NodeJS.Timeout | undefined;
  private switching = false;
  private ended = false;

  constructor(
    private readonly channel: Channel,
    private readonly options: SubscriptionOptions,
    private target: number,
    private readonly listener: SubscriptionListener,
  ) {}

  start(): Promise<void> {
    return this.subscribe(this.target);
  }

  setTarget(target: number): void {
    if (target === this.target) return;
    this.target = target;
    this.turnover = 0;
    this.lastTagAtChange = this.lastTag;
    this.flush(true);
  }

  settle(message: ConsumeMessage, outcome: Outcome): void {
    const { deliveryTag, consumerTag } = message.fields;
    this.unsettled.delete(deliveryTag);
    if (consumerTag === this.consumerTag) this.current--;
    if (deliveryTag > this.lastTagAtChange) this.turnover++;
    this.settled.push({ message, outcome });
    this.flushing ??= setImmediate(() => {
      this.flushing = undefined;
      this.flush(false);
    });
  }

  /** Sends what has been settled, if the channel still can. */
  end(): void {
    this.ended = true;
    clearTimeout(this.topUp);
    clearTimeout(this.silence);
    this.send();
  }

  private flush(urgent: boolean): void {
    // Acks wait during a switch, or the old consumer would go on filling its window.
    if (this.switching || this.ended) return;
    const window = this.nextWindow(urgent);
    if (window) this.subscribe(window).catch((error: Error) => this.listener.failed(error));
    else this.send();
  }

  /** The window of the consumer that should take over now, if one should. */
  private nextWindow(urgent: boolean): number | undefined {
    const { target, window, current } = this;
    if (window === target) return undefined;
    const held = this.unsettled.size;
    const shortfall = target - (window + held - current);
    const exact = Math.max(1, target - held);
    if (shortfall === 0) return undefined;
    if (shortfall < 0) {
      const full = current === window && !this.settled.length;
      return window === 1 || full ? undefined : exact;
    }
    const brisk = this.streak >= target + BRISK.count && performance.now() - this.flushedAt < BRISK.gapMs;
    if (brisk || this.turnover >= 2 * target) return target;
    if (urgent || shortfall >= target / 4) return exact;
    this.topUp ??= setTimeout(() => {
      this.topUp = undefined;
      this.flush(true);
    }, TOP_UP_MS);
    return undefined;
  }

  private async subscribe(window: number): Promise<void> {
    const { channel, consumerTag: old, target } = this;
    clearTimeout(this.silence);
    this.switching = true;
    this.window = window;
    this.current = 0;
    this.consumerTag = `headroom-${++this.consumers}`;
    await this.consume(this.consumerTag, window);
    if (old) await channel.cancel(old);
    if (old && !this.current && !this.ended) {
      this.silence = setTimeout(
        () => void this.nudge().catch((error: Error) => this.listener.failed(error)),
        SILENCE_MS,
      );
    }
    this.resume(target);
  }

  /**
   * A classic single-active queue hands over to the next consumer without sending it what already waits, until something
   * else stirs the queue. One more subscription does that, and gets nothing itself.
   */
  private async nudge(): Promise<void> {
    const { channel, target, consumerTag, lastTag } = this;
    const { messageCount } = await channel.checkQueue(this.options.queue);
    if (!messageCount || this.ended || consumerTag !== this.consumerTag || lastTag !== this.lastTag) return;
    this.switching = true;
    await this.consume('headroom-nudge', 1);
    await channel.cancel('headroom-nudge');
    this.resume(target);
  }

  private resume(targetBefore: number): void {
    this.switching = false;
    this.send();
    this.flush(targetBefore !== this.target);
  }

  private async consume(consumerTag: string, window: number): Promise<void> {
    const { queue, exclusive } = this.options;
    await this.channel.prefetch(window);
    await this.channel.consume(queue, (message) => this.receive(message), { consumerTag, exclusive });
  }

  private receive(message: ConsumeMessage | null): void {
    if (!message) return this.listener.failed(new Error(`queue ${this.options.queue} was deleted or lost its node`));
    this.unsettled.add((this.lastTag = message.fields.deliveryTag));
    if (message.fields.consumerTag === this.consumerTag && this.current++ === 0) clearTimeout(this.silence);
    this.listener.received(message);
  }

  /** One frame acks all that came before the oldest unsettled message; those after it go singly. */
  private send(): void {
    const { channel, settled } = this;
    if (!settled.length) return;
    this.settled = [];
    const now = performance.now();
    this.streak = settled.length + (now - this.flushedAt < BRISK.gapMs ? this.streak : 0);
    this.flushedAt = now;

    const [oldest = Infinity] = this.unsettled;
    let upTo: ConsumeMessage | undefined;
    try {
      for (const { message, outcome } of settled) {
        const tag = message.fields.deliveryTag;
        if (outcome !== 'ack') channel.reject(message, outcome === 'requeue');
        else if (tag > oldest) channel.ack(message);
        else if (!upTo || tag > upTo.fields.deliveryTag) upTo = message;
      }
      if (upTo) channel.ack(upTo, true);
    } catch (error) {
      this.listener.failed(error as Error);
    }
  }
}
