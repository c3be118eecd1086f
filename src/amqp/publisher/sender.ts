import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { backoffSeconds, type Backoff } from '../../runtime/backoff';
import { reasonOf } from '../../values';
import type { Broker } from '../broker';
import { Connection } from '../connection';
import { ACCESS_REFUSED, brokerWords, isAboutMessage, NACKED, NOT_FOUND, type AmqpError } from '../errors';
import { missingExchange } from '../exchange';
import { Fifo } from '../fifo';
import { explainReturn, type Outgoing } from '../outgoing';
import { bytesOf } from '../outgoing-body';
import { writeInBatches } from '../wire';
import { ConfirmWindow } from './window';

export interface Parcel {
  outgoing: Outgoing;
  /** It has waited out an outage or lain on disk. It waits for a fault that can be mended, where another would fail. */
  delayed: boolean;
}

export interface SenderOptions {
  name: string;
  exchange: string;
  /** Empty if each message has its own. */
  routingKey: string;
}

export interface SenderListener<Item> {
  /** Confirmed, or with `failure` given up. */
  settled(item: Item, failure?: string): void;
  /** `state` or `fault` has changed. */
  changed(): void;
  /** Once for each outage. */
  lost(reason: string): void;
}

/** What lives as long as one connection. */
interface Session {
  model: ChannelModel;
  fail(error: Error): void;
  batchWrites(): void;
  openedAt: number;
  afterOutage: boolean;
  /** A message has been confirmed on it. */
  proven: boolean;
}

const RETRY: Backoff = { first: 0.1, longest: 2 };
/** How long after connecting a consumer of the same flow, or one that is reconnecting too, may take to declare. */
const DECLARING_MS = { atStart: 1000, afterOutage: 10_000 };
/** How long after reconnecting a nack is put down to a cluster that is still electing leaders. */
const FAILOVER_MS = 30_000;

/** Publishes in order, at least once, on a confirm channel that it replaces whenever the broker has closed or nacked. */
export class Sender<Item extends Parcel> {
  state: 'connecting' | 'open' | 'blocked' | 'away' = 'connecting';
  /** What is wrong, until a message is confirmed or the cause has gone. */
  fault: string | undefined;
  private queue = new Fifo<Item>();
  private readonly window = new ConfirmWindow<Item>();
  private readonly returned = new Set<Item>();
  private readonly connection: Connection;
  private session: Session | undefined;
  private channel: ConfirmChannel | undefined;
  private unanswered = 0;
  /** Nothing more is sent on this channel. It is replaced when the broker has answered the rest. */
  private spent = false;
  private retries = 0;

  constructor(
    broker: Broker,
    private readonly options: SenderOptions,
    private readonly listener: SenderListener<Item>,
  ) {
    this.connection = new Connection(broker, options.name, {
      open: (model, fail) => this.open(model, fail),
      lost: (error, isFirst) => this.lost(error, isFirst),
    });
  }

  send(item: Item): void {
    if (this.state === 'away') item.delayed = true;
    this.queue.push(item);
    this.flush();
  }

  /** Takes out, and returns, the unsent messages that match. */
  withdraw(matches: (item: Item) => boolean): Item[] {
    const [all, withdrawn] = [this.queue, [] as Item[]];
    this.queue = new Fifo();
    for (let item = all.shift(); item; item = all.shift()) (matches(item) ? withdrawn : this.queue).push(item);
    return withdrawn;
  }

  /** Nothing is settled after this. */
  close(): Promise<void> {
    this.session = this.channel = undefined;
    return this.connection.close();
  }

  private async open(model: ChannelModel, fail: (error: Error) => void): Promise<void> {
    const afterOutage = this.state === 'away';
    const batchWrites = writeInBatches(model);
    this.session = { model, fail, batchWrites, afterOutage, openedAt: performance.now(), proven: false };
    model.on('blocked', (reason: string) => this.report('blocked', `blocked by the broker: ${reason}`));
    model.on('unblocked', () => this.report('open', undefined));
    this.report('connecting', undefined);
    this.retries = 0;
    await this.openChannel(this.session);
  }

  private lost(error: AmqpError, isFirst: boolean): void {
    this.session = undefined;
    if (isAboutMessage(error)) this.refused(error);
    else this.takeBack(false);
    for (const item of this.withdraw(() => true)) this.queue.push(Object.assign(item, { delayed: true }));
    this.report('away', error.message);
    if (isFirst) this.listener.lost(error.message);
  }

  private async openChannel(session: Session): Promise<void> {
    const missing = await missingExchange(session.model, this.options.exchange);
    if (session !== this.session) return;
    if (missing) return this.awaitExchange(session, missing);

    const channel = await session.model.createConfirmChannel();
    channel.on('error', (error: AmqpError) => {
      if (channel !== this.channel) return;
      this.refused(error);
      this.replaceChannel(session);
    });
    channel.on('return', (message) => {
      const item = this.window.findReturned(message, this.returned);
      if (item) this.returned.add(item);
    });
    // Before amqplib's own listener, which fails the unconfirmed messages as if the broker had nacked them.
    channel.prependListener('close', () => channel === this.channel && (this.channel = undefined));
    if (session !== this.session) return;
    this.channel = channel;
    if (this.state === 'connecting') this.report('open', undefined);
    this.flush();
  }

  private awaitExchange(session: Session, advice: string): void {
    this.report('connecting', advice);
    if (performance.now() - session.openedAt > DECLARING_MS.atStart) {
      for (const item of this.withdraw(({ delayed }) => !delayed)) this.listener.settled(item, advice);
    }
    this.retries++;
    this.replaceChannel(session);
  }

  private replaceChannel(session: Session): void {
    sleep(1000 * backoffSeconds(this.retries, RETRY), undefined, { ref: false })
      .then(() => (session === this.session ? this.openChannel(session) : undefined))
      .catch((error: Error) => session.fail(error));
  }

  private flush(): void {
    const { channel, session, queue, window } = this;
    if (!channel || !session || this.spent) return;
    for (let next = queue.peek(); next && window.admits(next); next = queue.peek()) {
      const item = queue.shift()!;
      const { routingKey, content, properties } = item.outgoing;
      try {
        channel.publish(this.options.exchange, routingKey, bytesOf(content), properties, (nack) => {
          if (channel === this.channel) this.answered(session, item, nack !== null);
        });
      } catch (error) {
        if ((error as Error).name === 'IllegalOperationError') return queue.unshift(item);
        this.listener.settled(item, `Check msg.amqp.properties, which cannot be encoded: ${reasonOf(error)}`);
        continue;
      }
      window.add(item);
      this.unanswered++;
      session.batchWrites();
    }
  }

  private answered(session: Session, item: Item, nacked: boolean): void {
    const unroutable = this.returned.size > 0 && this.returned.delete(item);
    const { routingKey } = item.outgoing;
    const failure = nacked ? NACKED : unroutable ? explainReturn({ ...this.options, routingKey }) : undefined;
    const again = failure !== undefined && this.deservesRetry(session, item, nacked);
    this.unanswered--;
    // A channel that a quorum queue has nacked while it had no leader goes on nacking for ever.
    this.spent ||= nacked || again;
    if (this.state === 'open' && failure !== this.fault) this.report('open', failure);
    if (!failure) [session.proven, this.retries] = [true, 0];
    if (!again) {
      this.window.remove(item, !nacked);
      this.listener.settled(item, failure);
    }

    if (!this.spent) return this.flush();
    if (this.unanswered > 0) return;
    if (this.window.size) this.retries++;
    this.channel?.close().catch(() => {});
    this.takeBack(false);
    this.replaceChannel(session);
  }

  private deservesRetry(session: Session, { delayed }: Item, nacked: boolean): boolean {
    const connectedMs = performance.now() - session.openedAt;
    if (nacked) return delayed || (session.afterOutage && connectedMs < FAILOVER_MS);
    // When every message has the one key that leads nowhere, waiting for its queue holds up no other.
    if (delayed && this.options.routingKey) return true;
    return !session.proven && connectedMs < DECLARING_MS[delayed ? 'afterOutage' : 'atStart'];
  }

  /** The broker has closed the channel or the connection over something that was published. */
  private refused(error: AmqpError): void {
    if (error.code === NOT_FOUND) return this.takeBack(false);
    const words = brokerWords(error);
    const advice = error.code === ACCESS_REFUSED ? "Check the user's write permission" : 'Check the message';
    const failure = `${advice}, since the broker refused it: ${words}`;
    const alone = this.window.size === 1;
    const refusesAll = error.code === ACCESS_REFUSED && !words.includes("access to topic '");
    this.takeBack(!alone);
    this.report(this.state, failure);
    if (!alone) return;
    if (refusesAll && this.queue.peek()!.delayed) this.retries++;
    else this.listener.settled(this.queue.shift()!, failure);
  }

  private takeBack(suspected: boolean): void {
    for (const item of this.window.empty({ suspected }).reverse()) this.queue.unshift(item);
    this.returned.clear();
    this.channel = undefined;
    this.unanswered = 0;
    this.spent = false;
  }

  private report(state: Sender<Item>['state'], fault: string | undefined): void {
    [this.state, this.fault] = [state, fault];
    this.listener.changed();
  }
}
