import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ChannelModel, ConsumeMessage, Message } from 'amqplib';
import { LinkedList, ListItem } from '../../work/linked-list';
import { captureHeaders } from '../wire';

export interface SubscriptionOptions {
  queue: string;
  /** When its node dies, a quorum queue takes back the messages of a live consumer, and not those of a cancelled one. */
  cancelWhenSettled: boolean;
  exclusive?: boolean;
  consumerArguments?: Record<string, unknown>;
}

export interface SubscriptionListener {
  received(message: ConsumeMessage, receipt: Receipt): void;
  failed(error: Error): void;
}

/** A consumer that is still there after about a second is not leaving. */
const LEAVE = { tries: 40, gapMs: 25 };

/** A tag must be unique on its connection. */
let consumers = 0;

/** One `basic.consume`. */
interface Consumer {
  tag: string;
  window: number;
  unsettled: number;
  /** Another has taken over, and this one is not cancelled yet. An ack would make the broker send it more. */
  isRetired: boolean;
}

/** All of a delivery that its settlement needs. The body can be collected while the ack waits to be sent. */
export class Receipt extends ListItem {
  isRejected = false;

  constructor(
    readonly fields: Message['fields'],
    readonly consumer: Consumer,
    readonly subscription: Subscription,
    readonly arrivedAt: number,
  ) {
    super();
  }

  get isUnsettled(): boolean {
    return this.list !== undefined && !this.subscription.hasEnded;
  }
}

/**
 * Consumes one queue on one channel, and sends the acks of each turn of the event loop together.
 *
 * A window is set when a consumer subscribes, since quorum queues refuse global QoS. So a new consumer takes over for each
 * change, and only then is the old one cancelled, or an auto-delete queue would vanish. The old one's messages do not
 * count against the new window. While they are more than the target the new window is 1, so that at most twice the target
 * is unacked.
 */
export class Subscription {
  /** Oldest first. */
  private readonly unsettled = new LinkedList<Receipt>();
  private unsent: Receipt[] = [];
  private readonly retired = new Set<Consumer>();
  private current: Consumer | undefined;
  private target = 0;
  /** The queue is counted twice a second, which is exact enough for the age of a message. */
  private countedAt = performance.now();
  private isSwitching = false;
  private flushing: NodeJS.Immediate | undefined;
  private ended = false;

  constructor(
    private readonly model: ChannelModel,
    private readonly channel: Channel,
    private readonly options: SubscriptionOptions,
    private readonly listener: SubscriptionListener,
  ) {}

  get queue(): string {
    return this.options.queue;
  }

  get hasEnded(): boolean {
    return this.ended;
  }

  /** 0 until it has started. */
  get window(): number {
    return this.target;
  }

  /** When the oldest unsettled message came. */
  get heldSince(): number {
    return this.unsettled.first?.arrivedAt ?? Infinity;
  }

  count(): Promise<{ messageCount: number; consumerCount: number }> {
    this.countedAt = performance.now();
    return this.channel.checkQueue(this.queue);
  }

  /**
   * Resolves when the messages that the queue has sent so far have arrived, and says whether none is left in the queue.
   * The answer to a count can overtake deliveries, but not those that were sent before an earlier count. A quorum queue
   * that is slow to answer reports no messages and no consumers.
   */
  async catchUp(): Promise<boolean> {
    const { messageCount, consumerCount } = await this.count();
    await this.count();
    return messageCount === 0 && consumerCount > 0;
  }

  /** A quorum queue takes back the messages of a closed channel only a moment later, when it removes its consumer. */
  async waitForOthersToLeave(): Promise<void> {
    for (let tries = 0; tries < LEAVE.tries && (await this.count()).consumerCount; tries++) await sleep(LEAVE.gapMs);
  }

  start(window: number): Promise<void> {
    return this.switchTo((this.target = window));
  }

  resize(window: number): void {
    if (!this.target) return;
    this.target = window;
    this.flushSoon();
  }

  settle(receipt: Receipt, isRejected: boolean): void {
    if (!receipt.isUnsettled) return;
    receipt.leaveList();
    receipt.isRejected = isRejected;
    receipt.consumer.unsettled--;
    this.unsent.push(receipt);
    this.flushSoon();
  }

  /** Gives all unsettled messages back to their places in the queue. */
  returnAll(): void {
    // The nack covers all older deliveries, so their acks must be sent first.
    this.send();
    const receipts = this.unsettled.toArray();
    if (receipts.length) this.channel.nack(receipts.at(-1) as unknown as Message, true, true);
    for (const receipt of receipts) {
      receipt.leaveList();
      receipt.consumer.unsettled--;
    }
  }

  /** Sends what has been settled, if the channel still can. The broker takes back the rest when the channel goes. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.send();
  }

  async close(): Promise<void> {
    this.end();
    await this.channel.close().catch(() => {});
  }

  private flushSoon(): void {
    this.flushing ??= setImmediate(() => {
      this.flushing = undefined;
      this.flush();
    });
  }

  private flush(): void {
    const { current, target } = this;
    // Acks wait during a switch, or the old consumer would go on filling its window.
    if (this.isSwitching || this.ended || !current) return;
    const window = this.unsettled.size > target && current.window !== target ? 1 : target;
    if (window !== current.window) return void this.switchTo(window).catch((error: Error) => this.fail(error));
    if (this.retired.size) this.cancelRetired();
    this.send();
  }

  private async switchTo(window: number): Promise<void> {
    const { model, channel, options, current: old } = this;
    const tag = `headroom-${++consumers}`;
    const consumer: Consumer = { tag, window, unsettled: 0, isRetired: false };
    const onMessage = (message: ConsumeMessage | null): void => {
      if (message) captureHeaders(model, message);
      this.receive(message, consumer);
    };
    this.isSwitching = true;
    await channel.prefetch(window);
    const settings = { consumerTag: consumer.tag, exclusive: options.exclusive, arguments: options.consumerArguments };
    await channel.consume(options.queue, onMessage, settings);
    this.current = consumer;
    if (old) {
      old.isRetired = true;
      this.retired.add(old);
    }
    this.isSwitching = false;
    this.flush();
  }

  private cancelRetired(): void {
    for (const consumer of this.retired) {
      if (consumer.unsettled && this.options.cancelWhenSettled) continue;
      this.retired.delete(consumer);
      this.channel.cancel(consumer.tag).then(
        () => {
          consumer.isRetired = false;
          this.flushSoon();
        },
        (error: Error) => this.fail(error),
      );
    }
  }

  private receive(message: ConsumeMessage | null, consumer: Consumer): void {
    if (!message) {
      const cause = 'it was deleted, lost its node, or waited too long for an ack';
      return this.fail(new Error(`the broker cancelled the consumer of ${this.queue}: ${cause}`));
    }
    if (this.ended) return;
    const receipt = new Receipt(message.fields, consumer, this, this.countedAt);
    consumer.unsettled++;
    this.unsettled.push(receipt);
    this.listener.received(message, receipt);
  }

  /** One frame acks all that came before the oldest message that stays unacked. Those after it go singly. */
  private send(): void {
    const { channel, unsent } = this;
    const mustWait = ({ consumer }: Receipt): boolean => consumer.isRetired && !this.ended;
    this.unsent = unsent.filter(mustWait);
    let oldestTag = this.unsettled.first?.fields.deliveryTag ?? Infinity;
    for (const { fields } of this.unsent) oldestTag = Math.min(oldestTag, fields.deliveryTag);

    let upTo: Receipt | undefined;
    try {
      for (const receipt of unsent) {
        const tag = receipt.fields.deliveryTag;
        if (mustWait(receipt)) continue;
        if (receipt.isRejected) channel.reject(receipt as unknown as Message, false);
        else if (tag > oldestTag) channel.ack(receipt as unknown as Message);
        else if (!upTo || tag > upTo.fields.deliveryTag) upTo = receipt;
      }
      if (upTo) channel.ack(upTo as unknown as Message, true);
    } catch (error) {
      this.fail(error as Error);
    }
  }

  /** After the end, what was under way fails because the channel has closed. */
  private fail(error: Error): void {
    if (!this.ended) this.listener.failed(error);
  }
}
