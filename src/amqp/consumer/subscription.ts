import type { Channel, ConsumeMessage } from 'amqplib';
import { Acks, type Outcome } from './acks';
import { RetiredConsumers } from './retired';
import { WindowPlanner } from './window';

/**
 * How the window changes. Without global QoS, which quorum queues refuse, it is set when a consumer subscribes.
 *
 * - `overlap`: a new consumer takes over, and only then is the old one cancelled, lest an auto-delete queue vanish.
 * - `verify`: the same, for a queue that may have a single active consumer. Beside others, the old consumer goes only
 *   once the new one has been served.
 * - `never`: a new consumer would be refused, lose its place to a standby, or start elsewhere in a stream.
 */
export type Resizing = 'overlap' | 'verify' | 'never';

export interface SubscriptionOptions {
  queue: string;
  resizing: Resizing;
  /** An old consumer is cancelled only when its messages are settled. */
  retire: boolean;
  exclusive: boolean;
  consumerArguments: Record<string, unknown>;
}

export interface SubscriptionListener {
  received(message: ConsumeMessage, now: number): void;
  failed(error: Error): void;
}

/**
 * While less than this share of the window is unacked, the broker is not waiting for acks, and they gather for so long.
 * Each write costs both sides more than a small message does.
 */
const GATHER = { share: 1 / 3, ms: 5 };
/** A small shortfall waits this long for more to join it. */
const TOP_UP_MS = 20;
/** A new consumer that has had nothing for this long has been overlooked, or is a standby. */
const SILENCE_MS = 50;
/** The wait before a change that could not be verified is tried again. */
const VERIFY_AGAIN_MS = 1000;

/** The broker's side of a consumer: it keeps the number of unacked messages at a target that may change, and sends acks. */
export class Subscription {
  readonly acks: Acks;
  private readonly planner = new WindowPlanner();
  private readonly retired: RetiredConsumers;
  private consumerTag = '';
  /** The last consumer to have had a message while it was the present one. */
  private servedTag = '';
  private consumers = 0;
  private lastTag = 0;
  private lastTagAtChange = 0;
  private flushing: NodeJS.Immediate | undefined;
  private gathering: NodeJS.Timeout | undefined;
  private recheck: NodeJS.Timeout | undefined;
  private silence: NodeJS.Timeout | undefined;
  private unverifiedUntil = 0;
  /** Under way while consumers are being exchanged. */
  private switching: Promise<void> | undefined;
  private ended = false;

  constructor(
    private readonly channel: Channel,
    private readonly options: SubscriptionOptions,
    private target: number,
    private readonly listener: SubscriptionListener,
  ) {
    this.acks = new Acks(channel);
    this.retired = new RetiredConsumers((consumerTag) =>
      channel.cancel(consumerTag).then(
        () => this.flushSoon(),
        (error: Error) => this.fail(error),
      ),
    );
  }

  start(): Promise<void> {
    return this.exchange(() => this.subscribe(this.target));
  }

  setTarget(target: number): void {
    if (target === this.target || this.options.resizing === 'never') return;
    this.target = target;
    this.planner.turnover = 0;
    this.lastTagAtChange = this.lastTag;
    if (this.consumerTag) this.flush(true);
  }

  settle(message: ConsumeMessage, outcome: Outcome): void {
    const { deliveryTag, consumerTag } = message.fields;
    if (consumerTag === this.consumerTag) this.planner.current--;
    if (deliveryTag > this.lastTagAtChange) this.planner.turnover++;
    this.acks.settle(message, outcome);
    this.retired.count(consumerTag, -1);
    if (this.hasRoom) this.gathering ??= setTimeout(() => this.flush(false), GATHER.ms);
    else this.flushSoon();
  }

  /** Sends what has been settled, if the channel still can. */
  end(): void {
    this.ended = true;
    clearTimeout(this.gathering);
    clearTimeout(this.recheck);
    clearTimeout(this.silence);
    this.send();
  }

  /** After `end`, hands back all that is unsettled. Unlike a close, that is not counted by every quorum queue. */
  async handBack(): Promise<void> {
    await this.switching;
    for (const consumerTag of [this.consumerTag, ...this.retired.live]) {
      if (consumerTag) await this.channel.cancel(consumerTag);
    }
    if (this.acks.unsettled.size) this.channel.nackAll(true);
  }

  private get hasRoom(): boolean {
    const { acks, planner, target } = this;
    return planner.window === target && acks.unsettled.size + acks.unsent < GATHER.share * target;
  }

  private flushSoon(): void {
    this.flushing ??= setImmediate(() => {
      this.flushing = undefined;
      this.flush(false);
    });
  }

  private flush(urgent: boolean): void {
    clearTimeout(this.gathering);
    this.gathering = undefined;
    // Acks wait during a switch, or the old consumer would go on filling its window.
    if (this.switching || this.ended) return;
    const window = this.nextWindow(urgent);
    if (window) this.exchange(() => this.resize(window)).catch((error: Error) => this.fail(error));
    else this.send();
  }

  private nextWindow(urgent: boolean): number | undefined {
    const { target, planner, acks } = this;
    if (planner.window === target) return undefined;

    const now = performance.now();
    const next = planner.next(target, acks.unsettled.size, acks.unsent, now);
    if (!next) return undefined;
    const wait = Math.max(this.unverifiedUntil - now, urgent || next.urgent ? 0 : TOP_UP_MS);
    if (wait <= 0) return next.window;
    this.recheck ??= setTimeout(() => {
      this.recheck = undefined;
      this.flush(true);
    }, wait);
    return undefined;
  }

  private async exchange(consumers: () => Promise<void>): Promise<void> {
    const { target } = this;
    clearTimeout(this.silence);
    await (this.switching = consumers());
    this.switching = undefined;
    this.send();
    this.flush(target !== this.target);
  }

  private async resize(window: number): Promise<void> {
    const { channel, consumerTag: old } = this;
    const { resizing, queue } = this.options;
    if (resizing === 'verify') {
      const { consumerCount, messageCount } = await channel.checkQueue(queue);
      if (consumerCount > 1) return this.resizeIfServed(window, messageCount);
    }

    await this.subscribe(window);
    await this.dismiss(old);
    if (resizing === 'verify' && !this.planner.current && !this.ended) {
      const nudge = (): void => void this.exchange(() => this.nudge()).catch((error: Error) => this.fail(error));
      this.silence = setTimeout(nudge, SILENCE_MS);
    }
  }

  private async resizeIfServed(window: number, messageCount: number): Promise<void> {
    const { channel, planner, consumerTag: old } = this;
    const oldWindow = planner.window;
    if (messageCount) {
      await this.subscribe(window);
      const trial = this.consumerTag;
      const served = (): boolean => this.servedTag === trial;
      if (!served()) await new Promise((resolve) => setTimeout(resolve, SILENCE_MS));
      if (served()) return this.dismiss(old);

      await channel.cancel(trial);
      this.consumerTag = old;
      planner.window = oldWindow;
      planner.current = this.acks.unsettledOf(old);
    }
    this.unverifiedUntil = performance.now() + VERIFY_AGAIN_MS;
  }

  private async dismiss(consumerTag: string): Promise<void> {
    const unsettled = this.options.retire ? this.acks.unsettledOf(consumerTag) : 0;
    if (unsettled) this.retired.set(consumerTag, unsettled);
    else await this.channel.cancel(consumerTag);
  }

  /**
   * A classic single-active queue hands over to the next consumer without sending it what already waits, until something
   * else stirs the queue. One more subscription does that, and gets nothing itself.
   */
  private async nudge(): Promise<void> {
    const { messageCount } = await this.channel.checkQueue(this.options.queue);
    if (!messageCount || this.servedTag === this.consumerTag) return;
    await this.consume('headroom-nudge', 1);
    await this.channel.cancel('headroom-nudge');
  }

  private subscribe(window: number): Promise<void> {
    this.planner.window = window;
    this.planner.current = 0;
    this.consumerTag = `headroom-${++this.consumers}`;
    return this.consume(this.consumerTag, window);
  }

  private async consume(consumerTag: string, window: number): Promise<void> {
    const { queue, exclusive, consumerArguments } = this.options;
    await this.channel.prefetch(window);
    const options = { consumerTag, exclusive, arguments: consumerArguments };
    await this.channel.consume(queue, (message) => this.receive(message), options);
  }

  private receive(message: ConsumeMessage | null): void {
    if (!message) {
      const cause = 'it was deleted, lost its node, or waited too long for an ack';
      return this.fail(new Error(`the broker cancelled the consumer of ${this.options.queue}: ${cause}`));
    }
    const { deliveryTag, consumerTag } = message.fields;
    const now = performance.now();
    this.lastTag = deliveryTag;
    this.acks.received(message, now);
    this.retired.count(consumerTag, 1);
    if (consumerTag === this.consumerTag) {
      this.planner.current++;
      this.servedTag = consumerTag;
    }
    if (!this.ended) this.listener.received(message, now);
  }

  /** After the end, what was under way fails because the channel has closed. */
  private fail(error: Error): void {
    if (!this.ended) this.listener.failed(error);
  }

  private send(): void {
    const { acks } = this;
    if (!acks.unsent) return;
    try {
      const sent = acks.send((consumerTag) => !this.ended && this.retired.has(consumerTag));
      this.planner.sent(sent, performance.now());
    } catch (error) {
      this.fail(error as Error);
    }
  }
}
