import type { ChannelModel } from 'amqplib';
import { Turns } from '../../turns';
import type { Counts, Delivery, FailedMessage, Failure, Source, SourceListener } from '../../work/source';
import { vhostOf, type Broker } from '../broker';
import { Connection } from '../connection';
import { waitAtMost } from '../wait';
import { HeldAttempts } from './attempts';
import { Copier } from './copier';
import { copyOf, HEADERS } from './copy';
import { addDelayed, listDelayed } from './delayed';
import type { RabbitDelivery } from './delivery';
import { RabbitParked } from './parked';
import { planFor, type Plan, type PlanOptions } from './plan';
import { Session, type SessionContext, type SessionOptions } from './session';
import { SideQueues } from './side-queues';
import { focusState, type QueueMemory } from './state';
import { Topology, type Prepared, type TopologyOptions } from './topology';

export interface RabbitOptions extends SessionOptions, TopologyOptions, PlanOptions {
  /** Shown in the broker's list of connections. */
  connectionName: string;
  /** The name of the queue, or a lasting name for a temporary one. */
  queueName: string;
  /** Seconds. */
  ackTimeout: number;
}

/** What the status says about the queue, beside the engine's progress. */
export interface QueueNotices {
  warnings: string[];
  /** Why the broker takes no copies at present. */
  blocked: string | undefined;
}

/** By default RabbitMQ closes a channel that has held a message for 30 minutes. Before that, all messages are given back. */
const MAX_HOLD_MS = 25 * 60_000;
/** How long an exchange that is declared again may go without its bindings. */
const BIND_EVERY_MS = 2000;

/** One connection's life. */
interface Link {
  context: SessionContext;
  listener: SourceListener;
  session: Session;
  isOpen: boolean;
  isReplacing: boolean;
  polls: Turns;
}

/** A RabbitMQ queue as a `Source`. It keeps a connection, and on that a session. */
export class RabbitSource implements Source {
  readonly parked: RabbitParked;
  private readonly topology: Topology;
  private readonly copier: Copier;
  private readonly sideQueues: SideQueues;
  private readonly heldAttempts: HeldAttempts;
  private connection: Connection | undefined;
  private link: Link | undefined;
  private plan: Plan | undefined;
  private window = 0;
  private boundAt = 0;
  private hasExchange = true;

  constructor(
    private readonly broker: Broker,
    private readonly options: RabbitOptions,
    private readonly memory: QueueMemory,
    /** The queue has been looked at, on a new connection. */
    private readonly prepared: (prepared: Prepared) => void,
  ) {
    this.topology = new Topology(options);
    this.copier = new Copier(broker, `${options.connectionName} (retries)`);
    this.sideQueues = new SideQueues(options.queueName, memory.state, this.copier, () => this.pollNow());
    this.heldAttempts = new HeldAttempts(memory.state);
    this.parked = new RabbitParked(this.sideQueues, this.copier);
  }

  /** Other readers of a stream would share its retries, and a temporary queue leaves nothing behind. */
  get retriesInPlace(): boolean {
    return this.options.temporary || !!this.plan?.stream;
  }

  get notices(): QueueNotices {
    const warnings = [...(this.plan?.warnings ?? [])];
    if (this.memory.state.unused) warnings.unshift('check Queue: it was created, and is unused');
    if (!this.hasExchange) warnings.unshift(`declare exchange ${this.options.exchange} again: it was deleted`);
    if (this.sideQueues.warning) warnings.unshift(this.sideQueues.warning);
    return { warnings, blocked: this.copier.blocked };
  }

  subscribe(listener: SourceListener): void {
    const connection: Connection = new Connection(this.broker, this.options.connectionName, {
      open: (model, fail) => this.open(model, fail, listener, () => connection === this.connection),
      lost: (error) => {
        if (connection !== this.connection) return;
        this.link?.session.end();
        this.link = undefined;
        listener.disconnected(error);
      },
    });
    this.connection = connection;
  }

  async unsubscribe(): Promise<void> {
    if (this.link?.isOpen && this.link.session.holdsReturned) await waitAtMost(this.finishExchanges(this.link));
    const { connection, link } = this;
    this.connection = this.link = undefined;
    // Closing the connection alone could overtake the last acks.
    await waitAtMost(link?.session.close());
    await connection?.close();
  }

  async close(): Promise<void> {
    this.topology.close();
    await this.unsubscribe();
    await this.copier.close();
  }

  setWindow(count: number): void {
    this.window = count;
    if (!this.link?.isOpen) return;
    this.link.session.setWindow(count);
    this.replaceIfNeeded(this.link);
  }

  ack(delivery: Delivery): void {
    this.link?.session.settle(delivery as RabbitDelivery, false);
  }

  reject(delivery: Delivery): void {
    this.rejectFromQueue(delivery as RabbitDelivery).catch(() => this.ack(delivery));
  }

  async retryAfter(delivery: Delivery, seconds: number, failure: Failure): Promise<void> {
    await addDelayed(this.sideQueues, delivery.message, seconds, failure);
    this.ack(delivery);
  }

  /** The message is parked or dead-lettered, never both: its owner's dead-letter exchange may send it back. */
  async park(delivery: Delivery, failure: Failure): Promise<void> {
    const parked = { ...failure, message: delivery.message, timestamp: Date.now() };
    const { isUnsettled } = (delivery as RabbitDelivery).receipt;
    if (this.plan!.parkCopy || !isUnsettled) await this.parked.add(parked).then(() => this.ack(delivery));
    else await this.rejectFromQueue(delivery as RabbitDelivery);
    void this.parked.answerCaller(parked);
  }

  recordAttempts(delivery: Delivery, attempts: number, waitSeconds: number): void {
    this.heldAttempts.record(delivery as RabbitDelivery, attempts, waitSeconds);
  }

  async counts(): Promise<Counts> {
    const { link, sideQueues } = this;
    if (!link?.isOpen) throw new Error('not connected');
    const { model } = link.context;
    const ready = await this.poll(link);
    // Consuming needs neither of these, and neither may hold up a sample.
    sideQueues.refresh(model).catch(() => {});
    this.bindAgain(model).catch(() => {});
    this.replaceIfNeeded(link);
    return { ready, retrying: sideQueues.total('delay'), parked: sideQueues.total('parked') };
  }

  async retrying(limit: number): Promise<FailedMessage[]> {
    return this.link ? listDelayed(this.sideQueues, this.link.context.model, limit) : [];
  }

  private async open(
    model: ChannelModel,
    fail: (error: Error) => void,
    listener: SourceListener,
    isCurrent: () => boolean,
  ): Promise<void> {
    const { broker, options, memory, sideQueues, heldAttempts } = this;
    const { state } = memory;
    let isClosed = false;
    model.once('close', () => (isClosed = true));
    const names = [...broker.urls.map(({ host }) => host), model.connection.serverProperties.cluster_name ?? []].flat();
    focusState(state, JSON.stringify([vhostOf(broker.urls[0]), options.queueName]), names);
    if (options.temporary) state.bindings = [];

    const prepared = await this.topology.prepare(model, state);
    const plan = (this.plan = planFor(prepared, options));
    if (prepared.createdQueue) Object.assign(state, { unused: true, stream: undefined });
    sideQueues.replicated = plan.replicated;
    this.hasExchange = true;
    this.prepared(prepared);
    await sideQueues.refresh(model, true).catch(() => {});
    if (isClosed || !isCurrent()) return;

    const context: SessionContext = {
      ...{ model, plan, memory, sideQueues, heldAttempts, failed: fail },
      received: (delivery) => listener.received(delivery),
      parkAgain: (message) => this.parked.parkAgain(message),
      pollNow: () => this.pollNow(),
    };
    const session = new Session(options, context, this.window);
    const link = (this.link = { context, listener, session, isOpen: false, isReplacing: false, polls: new Turns() });
    await session.open();
    this.begin(link);
  }

  private begin(link: Link): void {
    if (link !== this.link) return;
    Object.assign(link, { isOpen: true, isReplacing: false });
    link.session.setWindow(this.window);
    link.listener.connected();
    link.session.begin();
  }

  private replaceIfNeeded(link: Link): void {
    const { session, context, listener } = link;
    const isOverdue =
      performance.now() - session.heldSince >= MAX_HOLD_MS && 1000 * this.options.ackTimeout < MAX_HOLD_MS;
    const isNeeded = isOverdue || (session.isTooNarrow && session.isReplaceable);
    // To interrupt an exchange for copies would repeat its messages, and count one more return.
    if (!isNeeded || link !== this.link || link.isReplacing || session.isExchanging) return;
    link.isReplacing = true;
    const replace = async (): Promise<void> => {
      await listener.recall();
      if (link !== this.link) return;
      if (session.isReplaceable) {
        session.end();
        Object.assign(link, {
          isOpen: false,
          polls: new Turns(),
          session: new Session(this.options, context, this.window),
        });
        await link.session.open(session);
      } else await session.returnAll();
      this.begin(link);
    };
    Promise.resolve().then(replace).catch(context.failed);
  }

  /** Deploys in quick succession must not use up the delivery limit of a message. */
  private async finishExchanges(link: Link): Promise<void> {
    link.isReplacing = true;
    while (link === this.link && link.session.holdsReturned) await this.poll(link);
  }

  /** Polls take turns, since each may subscribe to a side queue. */
  private poll({ polls, session }: Link): Promise<number> {
    return polls.run(() => session.poll());
  }

  private pollNow(): void {
    if (this.link?.isOpen) this.poll(this.link).catch(() => {});
  }

  private async bindAgain(model: ChannelModel): Promise<void> {
    if (performance.now() - this.boundAt < BIND_EVERY_MS) return;
    this.boundAt = performance.now();
    this.hasExchange = await this.topology.bindAgain(model);
  }

  /** Only the consumer's own queue knows its dead-letter exchange. So a message from the due queue goes back there first. */
  private async rejectFromQueue(delivery: RabbitDelivery): Promise<void> {
    const { options, link } = this;
    const isFromSideQueue = delivery.receipt.subscription.queue !== options.queue;
    if (link && isFromSideQueue && this.plan!.rejectsThroughQueue && !options.temporary) {
      await this.sideQueues.sendBack(copyOf(delivery.message, options.queueName, 0, { [HEADERS.rejected]: true }));
    }
    link?.session.settle(delivery, true);
  }
}
