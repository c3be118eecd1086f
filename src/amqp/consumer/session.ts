import { randomUUID } from 'node:crypto';
import type { ChannelModel, ConsumeMessage } from 'amqplib';
import { MAX_WINDOW } from '../../work/window';
import type { HeldAttempts } from './attempts';
import { copyOf, HEADERS, returnsOf } from './copy';
import { RabbitDelivery } from './delivery';
import type { Plan } from './plan';
import type { SideQueues } from './side-queues';
import type { QueueState } from './state';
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
  state: QueueState;
  sideQueues: SideQueues;
  heldAttempts: HeldAttempts;
  received: (delivery: RabbitDelivery) => void;
  /** The connection is of no more use. */
  failed: (error: Error) => void;
}

/** A fixed window changes only with a new session, so it has room to spare: twice what is needed, and at least this. */
const MIN_FIXED_WINDOW = 32;

/** The subscriptions of one consumer, to its queue and to the retries that are due, until their messages are given back. */
export class Session {
  private main!: Subscription;
  private readonly due = new Map<string, Subscription>();
  private readonly position: StreamPosition | undefined;
  /** Deliveries that have come before `begin`. */
  private early: [ConsumeMessage, Receipt][] | undefined = [];
  /** Where order counts, deliveries of the queue wait here while older messages are in the due queue. */
  private overtaking: RabbitDelivery[] | undefined;
  /** Deliveries whose copy is under way, each with what to do if that is given up. */
  private readonly renewing = new Map<RabbitDelivery, () => void>();
  /**
   * A copy goes to the end of the due queue. So where order counts, once a message of that queue is renewed, all behind it
   * are renewed too. Their copies bear this id.
   */
  private rotation: string | undefined;
  /** Copies of the rotation wait here until it is over, so that no work begins while the due queue is out of order. */
  private readonly rotated: RabbitDelivery[] = [];
  private hasRenewed = false;
  private isServed = false;
  private ended = false;

  constructor(
    private readonly options: SessionOptions,
    private readonly context: SessionContext,
    private window: number,
  ) {
    if (context.plan.stream) this.position = new StreamPosition(context.state, options.streamStart, Date.now());
  }

  /** Whether a new session could take over. An exclusive consumer cannot leave an auto-delete queue for a moment. */
  get isReplaceable(): boolean {
    return !(this.context.plan.exclusive && this.context.plan.autoDelete);
  }

  get isTooNarrow(): boolean {
    return this.window > this.main.window;
  }

  /** When the oldest unsettled message came. */
  get heldSince(): number {
    return Math.min(...this.subscriptions.map(({ heldSince }) => heldSince));
  }

  /** Subscribes in the place of the `previous` session, if there is one. Nothing is passed on before `begin`. */
  async open(previous?: Session): Promise<void> {
    const { plan, sideQueues, heldAttempts } = this.context;
    const overlaps = previous !== undefined && plan.autoDelete;
    if (!overlaps) await previous?.close();
    const { exclusive } = plan;
    const main = (this.main = await this.subscribeTo(this.options.queue, {
      exclusive,
      consumerArguments: this.position?.consumerArguments,
    }));
    if (!this.window) return;

    const roomy = Math.min(MAX_WINDOW, Math.max(MIN_FIXED_WINDOW, 2 * this.window));
    const fixed = this.isReplaceable ? roomy : Math.max(roomy, this.options.ceiling);
    await main.start(plan.fixedWindow ? fixed : overlaps ? 1 : this.window);
    if (overlaps) await previous.close();
    if (overlaps && !plan.singleActive) {
      // What has come so far is newer than what the previous session gives back. The count waits for the last of it.
      await main.count();
      this.early = [];
      main.returnAll();
    }
    heldAttempts.expectAll();
    if (plan.keepsOrder && sideQueues.names('due').length) this.overtaking = [];
    this.setWindow(this.window);
  }

  begin(): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const [message, receipt] of early) this.receive(message, receipt);
  }

  setWindow(window: number): void {
    this.window = window;
    if (!this.context.plan.fixedWindow) this.main.resize(window);
    for (const subscription of this.due.values()) subscription.resize(this.dueWindow);
  }

  /** Returns how many messages wait at the broker. It also subscribes to a due queue that is new. */
  async poll(): Promise<number> {
    const { plan, sideQueues, state } = this.context;
    // A broker that is short of memory takes no copy until consumers have relieved it.
    if (sideQueues.isBlocked) for (const giveUp of this.renewing.values()) giveUp();
    const wasRenewing = this.renewing.size > 0;
    this.hasRenewed = false;
    if (!this.ended) this.position?.record();
    const { messageCount } = await this.main.count();
    if (!this.window) {
      state.unused &&= messageCount === 0;
      return messageCount;
    }

    let due = 0;
    for (const name of sideQueues.names('due')) due += await this.follow(name);
    if (this.overtaking && !due && !wasRenewing && !this.hasRenewed) {
      const waiting = this.overtaking;
      this.overtaking = undefined;
      for (const delivery of waiting) if (delivery.receipt.isUnsettled) this.pass(delivery);
    }
    // A stream counts all that it holds, read or not.
    return (plan.stream ? 0 : messageCount) + due + (this.overtaking?.length ?? 0);
  }

  isFromDueQueue({ receipt }: RabbitDelivery): boolean {
    return receipt.subscription !== this.main;
  }

  /** Does nothing for a delivery that is settled already, or is not of this session. A stream has no reject. */
  settle(delivery: RabbitDelivery, isRejected: boolean): void {
    const { receipt, offset } = delivery;
    if (this.ended || !receipt.isUnsettled) return;
    this.context.heldAttempts.forget(delivery);
    if (offset !== undefined) this.position!.settled(offset);
    receipt.subscription.settle(receipt, isRejected && offset === undefined);
  }

  /** Stops at once. The broker takes back all that is unsettled when the channels go. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    for (const subscription of this.subscriptions) subscription.end();
    this.position?.record();
  }

  async close(): Promise<void> {
    this.end();
    await Promise.all(this.subscriptions.map((subscription) => subscription.close()));
  }

  /** Where order counts it has room to spare, so that a rotation is over quickly. */
  private get dueWindow(): number {
    const { keepsOrder, replicated } = this.context.plan;
    return this.window && keepsOrder && replicated ? Math.max(MIN_FIXED_WINDOW, this.window) : this.window;
  }

  private get subscriptions(): Subscription[] {
    return this.main ? [this.main, ...this.due.values()] : [];
  }

  private async subscribeTo(queue: string, more?: Partial<SubscriptionOptions>): Promise<Subscription> {
    const { model, plan } = this.context;
    const failed = (error: Error): void => void (this.ended || this.context.failed(error));
    const channel = (await model.createChannel()).on('error', failed);
    const received = (message: ConsumeMessage, receipt: Receipt): void => {
      if (this.early) this.early.push([message, receipt]);
      else this.receive(message, receipt);
    };
    return new Subscription(
      model,
      channel,
      { queue, cancelWhenSettled: plan.replicated, ...more },
      { received, failed },
    );
  }

  /** Returns how many messages wait in this due queue. A standby leaves it to the active consumer. */
  private async follow(name: string): Promise<number> {
    if (!this.due.has(name)) this.due.set(name, await this.subscribeTo(name));
    const subscription = this.due.get(name)!;
    if (this.ended) return subscription.close().then(() => 0);
    const mayTake = !this.context.plan.singleActive || this.isServed;
    if (mayTake && !subscription.window) await subscription.start(this.dueWindow);
    const { messageCount, consumerCount } = await subscription.count();
    if (messageCount && !consumerCount && !subscription.window) await subscription.start(this.dueWindow);
    return messageCount;
  }

  private receive(message: ConsumeMessage, receipt: Receipt): void {
    const { sideQueues, state, plan } = this.context;
    const { headers } = message.properties;
    const { subscription } = receipt;
    const delivery = new RabbitDelivery(message, sideQueues.queueName, receipt);
    const isMain = subscription === this.main;
    if (isMain) {
      this.isServed = true;
      state.unused = false;
      if (this.position) delivery.offset = Number(headers?.[OFFSET]);
      if (this.position && !this.position.received(delivery.offset!)) return subscription.settle(receipt, false);
      // One that has been dead-lettered since was sent back by the queue's owner, and is worked on.
      if (headers?.[HEADERS.rejected] && !headers['x-death']) return subscription.settle(receipt, true);
    }

    const maxReturns = plan.keepsOrder ? 1 : sideQueues.maxReturns(subscription.queue);
    const hasReturnedOften = returnsOf(message) >= maxReturns;
    if (hasReturnedOften && !isMain && plan.keepsOrder) this.rotation ??= randomUUID();
    const isBehind = !isMain && this.rotation !== undefined && headers?.[HEADERS.rotation] !== this.rotation;
    const renews = (hasReturnedOften || isBehind) && !sideQueues.isBlocked;
    if (renews && isMain && plan.keepsOrder) this.overtaking ??= [];
    const waits = isMain && this.overtaking !== undefined;
    if (waits) this.overtaking!.push(delivery);
    if (renews) this.renew(delivery, waits);
    else if (!isMain && this.rotation && this.renewing.size) this.rotated.push(delivery);
    else if (!waits) this.pass(delivery);
  }

  /** Exchanges a message for a copy in the due queue, whose count of returns is 0. If that fails, it is worked on as it is. */
  private renew(delivery: RabbitDelivery, waits: boolean): void {
    const { sideQueues } = this.context;
    const { message, attempts, receipt } = delivery;
    const giveUp = (): void => {
      if (this.renewing.delete(delivery) && !waits) this.pass(delivery);
      this.passRotated();
    };
    const confirmed = (): void => {
      if (this.renewing.delete(delivery)) receipt.subscription.settle(receipt, false);
      this.passRotated();
    };
    this.hasRenewed = true;
    this.renewing.set(delivery, giveUp);
    const marks = this.isFromDueQueue(delivery) ? { [HEADERS.rotation]: this.rotation } : {};
    sideQueues.retry(copyOf(message, sideQueues.queueName, attempts, marks), 0).then(confirmed, giveUp);
  }

  private passRotated(): void {
    if (!this.renewing.size) for (const delivery of this.rotated.splice(0)) this.pass(delivery);
  }

  private pass(delivery: RabbitDelivery): void {
    if (this.ended) return;
    this.context.heldAttempts.recall(delivery);
    this.context.received(delivery);
  }
}
