import type { ChannelModel, ConsumeMessage } from 'amqplib';
import { MAX_WINDOW } from '../../work/window';
import { waitAtMost } from '../wait';
import type { HeldAttempts } from './attempts';
import { copyOf, HEADERS } from './copy';
import { RabbitDelivery } from './delivery';
import type { Plan } from './plan';
import { RedeliveryOrder } from './redelivery-order';
import type { SideQueues } from './side-queues';
import type { QueueMemory } from './state';
import { OFFSET, StreamPosition, type StreamStart } from './stream-position';
import { Subscription, type Receipt, type SubscriptionOptions } from './subscription';

export interface SessionOptions {
  queue: string;
  /** The window of a queue on which it can never change. */
  ceiling: number;
  streamStart: StreamStart;
}

/** What a session shares with those before and after it. */
export interface SessionContext {
  model: ChannelModel;
  plan: Plan;
  memory: QueueMemory;
  sideQueues: SideQueues;
  heldAttempts: HeldAttempts;
  received: (delivery: RabbitDelivery) => void;
  /** Parks a message that RabbitMQ has moved out of the parked queue. For any other message it returns `undefined`. */
  parkAgain: (message: ConsumeMessage) => Promise<void> | undefined;
  pollNow: () => void;
  /** The connection can no longer be used. */
  failed: (error: Error) => void;
}

/** A fixed window changes only with a new session, so it is twice what is needed, and at least this many messages. */
const MIN_FIXED_WINDOW = 32;

/** One consumer's subscriptions to its queue and its side queues. When it ends, the broker takes back what is unsettled. */
export class Session {
  private main!: Subscription;
  /** By the name of a side queue. */
  private readonly side = new Map<string, Subscription>();
  private readonly position: StreamPosition | undefined;
  private readonly order: RedeliveryOrder<RabbitDelivery> | undefined;
  /** Deliveries that have come before `begin`. */
  private early: [ConsumeMessage, Receipt][] | undefined = [];
  /** For each exchange of a message for a copy that is under way, the function that gives it up. */
  private readonly exchanges = new Set<() => void>();
  /** The queue has delivered a message, so this consumer is not a standby. */
  private isActive = false;
  private hasSearched = false;
  private ended = false;

  constructor(
    private readonly options: SessionOptions,
    private readonly context: SessionContext,
    private window: number,
  ) {
    const { plan, memory, pollNow } = context;
    if (plan.stream) this.position = new StreamPosition(memory.state, options.streamStart, Date.now());
    if (!plan.keepsOrder) return;
    this.order = new RedeliveryOrder({
      exchange: (delivery, generation) => this.exchange(delivery, generation),
      pass: (delivery) => this.pass(delivery),
      exchanged: pollNow,
    });
  }

  /** Whether a new session could take over. An auto-delete queue is deleted when its exclusive consumer leaves. */
  get isReplaceable(): boolean {
    return !(this.context.plan.exclusive && this.context.plan.autoDelete);
  }

  get isTooNarrow(): boolean {
    return this.window > this.main.window;
  }

  get isExchanging(): boolean {
    return this.exchanges.size > 0;
  }

  /** If the session ended now, some messages would return to their queue for a second time. */
  get holdsReturned(): boolean {
    return this.isExchanging || !!this.order?.holdsReturned;
  }

  /** When the oldest unsettled message came. */
  get heldSince(): number {
    return Math.min(...this.subscriptions.map(({ heldSince }) => heldSince));
  }

  /** Subscribes in the place of the `previous` session, if there is one. Nothing is passed on before `begin`. */
  async open(previous?: Session): Promise<void> {
    const { plan, heldAttempts, sideQueues } = this.context;
    const overlaps = previous !== undefined && plan.autoDelete;
    if (!overlaps) await previous?.close();
    this.main = await this.subscribeTo(this.options.queue, {
      exclusive: plan.exclusive,
      consumerArguments: this.position?.consumerArguments,
    });
    if (!this.window) return;

    // From the subscription until the exchange, a lost connection counts as one more return, so that time must be short.
    await waitAtMost(sideQueues.prepareForReturns());
    if (this.order && !plan.singleActive && !overlaps) await this.main.waitForOthersToLeave();
    await this.main.start(plan.fixedWindow ? await this.fixedWindow(previous) : overlaps ? 1 : this.window);
    if (overlaps) await previous.close();
    // What has come so far is newer than what the previous session has given back.
    if (overlaps && !plan.singleActive) await this.returnAll();
    heldAttempts.expectAll();
    this.setWindow(this.window);
  }

  /** Gives back all that is unsettled, and stays subscribed. What comes again is not passed on before `begin`. */
  async returnAll(): Promise<void> {
    this.early = [];
    await this.main.catchUp();
    this.early = [];
    for (const subscription of this.subscriptions) subscription.returnAll();
    await this.main.catchUp();
    // A new message may have been on its way while the older ones were given back.
    this.early.sort(([one], [other]) => Number(other.fields.redelivered) - Number(one.fields.redelivered));
    this.context.heldAttempts.expectAll();
  }

  begin(): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const [message, receipt] of early) this.receive(message, receipt);
  }

  setWindow(window: number): void {
    this.window = window;
    if (!this.context.plan.fixedWindow) this.main.resize(window);
    for (const subscription of this.side.values()) subscription.resize(this.windowOf(subscription.queue));
  }

  /** Returns how many messages wait at the broker. It also subscribes to a side queue that is new. */
  async poll(): Promise<number> {
    const { model, plan, sideQueues, memory } = this.context;
    // A broker that is short of memory takes no copy until consumers have relieved it.
    if (sideQueues.isBlocked) for (const giveUp of this.exchanges) giveUp();
    if (!this.ended) this.position?.record();
    const { messageCount } = await this.main.count();
    if (!this.window) {
      memory.state.unused &&= messageCount === 0;
      return messageCount;
    }

    const isActive = this.isActive || !plan.singleActive;
    if (this.order && plan.singleActive && isActive && !this.hasSearched) {
      // The consumer that was active before this one may have left copies.
      const search = sideQueues.refresh(model, true);
      if (sideQueues.names('redelivered').length) search.catch(() => {});
      else await search;
      this.hasSearched = true;
    }
    // A stream counts all that it holds, read or not.
    let ready = plan.stream ? 0 : messageCount;
    for (const name of [...sideQueues.names('due'), ...sideQueues.names('redelivered')]) {
      ready += await this.follow(name, isActive);
    }
    await this.order?.poll(async () => isActive && this.hasAllCopies());
    return ready + (this.order?.waitingCount ?? 0);
  }

  /** Does nothing for a delivery that is settled already, or is not of this session. A stream has no reject. */
  settle(delivery: RabbitDelivery, isRejected: boolean): void {
    const { receipt, offset } = delivery;
    if (this.ended || !receipt.isUnsettled) return;
    this.context.heldAttempts.forget(delivery);
    if (offset !== undefined) this.position!.settled(offset);
    receipt.subscription.settle(receipt, isRejected && offset === undefined);
  }

  /** Stops at once. The broker takes back all that is unsettled when the channels close. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    for (const subscription of this.subscriptions) subscription.end();
    this.position?.record();
  }

  async close(): Promise<void> {
    this.end();
    // The copies go back first, so that a standby finds them when it takes over.
    for (const subscription of this.subscriptions.reverse()) await subscription.close();
  }

  private get subscriptions(): Subscription[] {
    return this.main ? [this.main, ...this.side.values()] : [];
  }

  /**
   * A quorum queue puts returned messages behind those that returned earlier. They stay in order only if each session
   * takes them all at once. So where order matters, the window is no smaller than the last one while messages wait.
   */
  private async fixedWindow(previous: Session | undefined): Promise<number> {
    const { memory, sideQueues } = this.context;
    const roomy = Math.min(MAX_WINDOW, Math.max(MIN_FIXED_WINDOW, 2 * this.window));
    const window = this.isReplaceable ? roomy : Math.max(roomy, this.options.ceiling);
    if (!this.order) return window;
    const waiting = previous ? Infinity : (await this.main.count()).messageCount + sideQueues.total('redelivered');
    const ordered = (memory.state.window = Math.max(window, Math.min(memory.state.window ?? 0, waiting)));
    await memory.save();
    return ordered;
  }

  private windowOf(sideQueue: string): number {
    return this.holdsOrderedCopies(sideQueue) ? this.main.window : this.window;
  }

  private holdsOrderedCopies(queue: string): boolean {
    return !!this.order && this.context.sideQueues.kindOf(queue) === 'redelivered';
  }

  private async subscribeTo(queue: string, more?: Partial<SubscriptionOptions>): Promise<Subscription> {
    const { model, plan } = this.context;
    const failed = (error: Error): void => void (this.ended || this.context.failed(error));
    const channel = (await model.createChannel()).on('error', failed);
    const received = (message: ConsumeMessage, receipt: Receipt): void => {
      if (this.early) this.early.push([message, receipt]);
      else this.receive(message, receipt);
    };
    const options = { queue, cancelWhenSettled: plan.replicated, ...more };
    return new Subscription(model, channel, options, { received, failed });
  }

  /** Returns how many messages wait in this side queue. A standby leaves them to the active consumer, if that reads them. */
  private async follow(name: string, isActive: boolean): Promise<number> {
    if (!this.side.has(name)) this.side.set(name, await this.subscribeTo(name));
    const subscription = this.side.get(name)!;
    if (this.ended) return subscription.close().then(() => 0);
    const { messageCount, consumerCount } = await subscription.count();
    if (!subscription.window && (isActive || (messageCount && !consumerCount))) {
      await subscription.start(this.windowOf(name));
    }
    return messageCount;
  }

  private async hasAllCopies(): Promise<boolean> {
    for (const name of this.context.sideQueues.names('redelivered')) {
      if (!(await this.side.get(name)?.catchUp())) return false;
    }
    return true;
  }

  private receive(message: ConsumeMessage, receipt: Receipt): void {
    const { sideQueues, memory, parkAgain, pollNow } = this.context;
    const { order, position } = this;
    const { headers } = message.properties;
    const { subscription } = receipt;
    const delivery = new RabbitDelivery(message, sideQueues.queueName, receipt);
    const settle = (isRejected: boolean): void => subscription.settle(receipt, isRejected);
    if (subscription === this.main) {
      if (order && !this.isActive) pollNow();
      this.isActive = true;
      memory.state.unused = false;
      if (position && !position.received((delivery.offset = Number(headers?.[OFFSET])))) return settle(false);
      // A message that has been dead-lettered since was sent back by the queue's owner, and is worked on.
      if (headers?.[HEADERS.rejected] && !headers['x-death']) return settle(true);
      if (order) return order.receivedMessage(delivery);
    } else if (this.holdsOrderedCopies(subscription.queue)) return order!.receivedCopy(delivery);

    const stored = subscription === this.main ? undefined : parkAgain(message)?.then(() => settle(false));
    if (!stored && !delivery.hasReturned) return this.pass(delivery);
    (stored ?? this.exchange(delivery)).catch(() => this.pass(delivery));
  }

  /**
   * A quorum queue drops a message that has returned more often than its delivery limit, which a policy can set unseen.
   * So a message that has returned once is exchanged for a copy, whose count of returns is 0.
   */
  private exchange({ message, attempts, receipt }: RabbitDelivery, generation?: number): Promise<void> {
    const { sideQueues } = this.context;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.exchanges.delete(giveUp);
        reject(new Error('the broker takes no copy'));
      };
      const confirmed = (): void => {
        if (this.exchanges.delete(giveUp)) receipt.subscription.settle(receipt, false);
        resolve();
      };
      if (sideQueues.isBlocked || this.ended) return giveUp();
      this.exchanges.add(giveUp);
      const copy = copyOf(message, sideQueues.queueName, attempts, { [HEADERS.generation]: generation });
      const isWanted = (): boolean => !this.ended && this.exchanges.has(giveUp);
      const sent = generation === undefined ? sideQueues.add('due', copy) : sideQueues.addInOrder(copy, isWanted);
      sent.then(confirmed, giveUp);
    });
  }

  private pass(delivery: RabbitDelivery): void {
    if (!delivery.receipt.isUnsettled) return;
    this.context.heldAttempts.recall(delivery);
    this.context.received(delivery);
  }
}
