/**
 * Lets only one of several Node-REDs change a fleet. The lock is an exclusive queue, which RabbitMQ gives to one
 * connection and deletes when that connection closes. A holder cannot know when the broker has dropped its connection.
 * So it acts only for `LEASE_SECONDS` after it last saw its queue, and a new holder waits longer than that before it
 * acts.
 */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ChannelModel } from 'amqplib';
import type { Broker } from '../amqp/broker';
import { Connection } from '../amqp/connection';
import { monotonicSeconds } from './clock';

/** The holder and the standbys check this often whether the queue exists. */
const POLL_SECONDS = 1;
/** Several polls, so that a slow answer or a busy event loop does not cost the lock. */
const LEASE_SECONDS = 6;
/** The lease, and 4 s for a call that the last holder had begun to reach the provider. */
const TAKEOVER_SECONDS = 10;
/** RabbitMQ drops a silent connection within three heartbeats. With a poll and the takeover, that makes 23 s. */
const HEARTBEAT_SECONDS = 4;
const RESOURCE_LOCKED = 405;

/** `acquiring`: no other holder is known, and this one may not act yet. `elsewhere`: another connection has the lock. */
export type LockState = 'held' | 'acquiring' | 'elsewhere' | 'unreachable';

export class FleetLock {
  /** Called when the state may have changed. */
  onChange: () => void = () => {};
  private connection: Connection | undefined;
  /** Ends the work on the present connection. */
  private session = new AbortController();
  private isElsewhere = false;
  private failure: string | undefined;
  private actsFrom = Infinity;
  private leaseEnd = -Infinity;
  private expiry: NodeJS.Timeout | undefined;

  /** All Node-REDs that share a fleet must give the same `queue`. */
  constructor(
    private readonly broker: Broker,
    readonly queue: string,
  ) {}

  /** It is read from the clock each time, so a process that was suspended knows at once that its lease has ended. */
  get state(): LockState {
    const now = monotonicSeconds();
    if (now >= this.actsFrom) return now < this.leaseEnd ? 'held' : 'unreachable';
    if (this.failure) return 'unreachable';
    return this.isElsewhere ? 'elsewhere' : 'acquiring';
  }

  /** Why the state is `unreachable`. */
  get problem(): string {
    return this.failure ?? 'its broker does not answer';
  }

  /** Tries for the lock from now on, until `release`. */
  acquire(): void {
    this.connection ??= new Connection(withShortHeartbeat(this.broker), `Node-RED ${this.queue}`, {
      open: (model, fail) => {
        this.session = new AbortController();
        this.contend(model, this.session.signal).catch(fail);
        return Promise.resolve();
      },
      lost: ({ message }) => {
        this.forget(message);
        this.onChange();
      },
    });
  }

  async release(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    this.forget(undefined);
    await connection?.close();
  }

  private forget(failure: string | undefined): void {
    this.session.abort();
    clearTimeout(this.expiry);
    this.failure = failure;
    this.isElsewhere = false;
    this.actsFrom = Infinity;
  }

  private async contend(model: ChannelModel, signal: AbortSignal): Promise<void> {
    for (;;) {
      const channel = await this.declare(model);
      signal.throwIfAborted();
      this.failure = undefined;
      this.isElsewhere = !channel;
      this.onChange();
      if (channel) return this.hold(channel, signal);
      await this.untilQueueIsGone(model, signal);
    }
  }

  /** Gives no channel if another connection has the queue. */
  private async declare(model: ChannelModel): Promise<Channel | undefined> {
    const channel = (await model.createChannel()).on('error', () => {});
    try {
      await channel.assertQueue(this.queue, { exclusive: true, durable: false });
      return channel;
    } catch (error) {
      if ((error as { code?: unknown }).code === RESOURCE_LOCKED) return undefined;
      throw error;
    }
  }

  private async hold(channel: Channel, signal: AbortSignal): Promise<void> {
    const actsFrom = monotonicSeconds() + TAKEOVER_SECONDS;
    // This discards the messages with which the others look for the queue.
    await channel.consume(this.queue, () => {}, { noAck: true });
    for (;;) {
      const askedAt = monotonicSeconds();
      await channel.checkQueue(this.queue);
      signal.throwIfAborted();
      [this.actsFrom, this.leaseEnd] = [actsFrom, askedAt + LEASE_SECONDS];
      clearTimeout(this.expiry);
      // A timer can fire a millisecond early.
      this.expiry = setTimeout(() => this.onChange(), (this.leaseEnd - monotonicSeconds()) * 1000 + 10);
      this.onChange();
      await sleep(POLL_SECONDS * 1000, undefined, { signal });
    }
  }

  /**
   * Sends empty messages to the queue until the broker returns one. Trying to declare the queue would also work, but
   * each refusal is an error in the broker's log.
   */
  private async untilQueueIsGone(model: ChannelModel, signal: AbortSignal): Promise<void> {
    const channel = (await model.createConfirmChannel()).on('error', () => {});
    let isGone = false;
    channel.on('return', () => (isGone = true));
    while (!isGone) {
      await sleep(POLL_SECONDS * 1000, undefined, { signal });
      channel.sendToQueue(this.queue, Buffer.alloc(0), { mandatory: true });
      // A broker that is short of memory or disk confirms nothing. A new connection then declares the queue.
      const timeout = AbortSignal.timeout(LEASE_SECONDS * 1000);
      await Promise.race([channel.waitForConfirms().catch(() => {}), once(timeout, 'abort')]);
      if (timeout.aborted) throw new Error('its broker does not confirm messages');
    }
    await channel.close();
  }
}

/** The time to a takeover must not depend on the heartbeat that the user has chosen for messaging. */
function withShortHeartbeat(broker: Broker): Broker {
  const urls = broker.urls.map((url) => new URL(url));
  for (const url of urls) url.searchParams.set('heartbeat', String(HEARTBEAT_SECONDS));
  return { ...broker, urls };
}
