/**
 * The queues beside a consumer's own queue Q. Each is declared when it is first needed, with an exchange of the same name,
 * so that a copy keeps its routing key.
 *
 *     headroom.Q.delay.1s, .2s, … ── when its time is up ──▶ headroom.Q.due ──▶ the consumer
 *     headroom.Q.parked ───────────────── unpark ──────────▶
 *     headroom.Q.redelivered, the copies that keep the order of a quorum queue ──▶ the consumer
 *
 * A message that the consumer has taken never goes back into Q, whose limits could drop it or push out another. The names
 * do not begin with Q, so a policy for Q does not match them. A user with no rights to them gets `Q.due` and so on.
 *
 * A policy for all queues does match them, and no queue argument can lift its limits. So the delay queues and the parked
 * queue dead-letter into the due queue, and the consumer keeps using them so that they do not expire.
 */
import type { Channel, ChannelModel } from 'amqplib';
import { Turns } from '../../turns';
import { ACCESS_REFUSED, type AmqpError } from '../errors';
import { getFromExpiring, ifFound, onChannel } from './channels';
import { CopyInterrupted, type Copier, type Route } from './copier';
import type { Copy } from './copy';
import { DEAD_LETTER_EXCHANGE, DELIVERY_LIMIT, QUEUE_TYPE } from './inspect';
import type { QueueState } from './state';

/**
 * How often the side queues are counted, and looked for. Each that is missing costs a line in the broker's log.
 * A parked quorum queue is used seldom, because each use adds to its log on disk for as long as the message stays.
 */
const EVERY_MS = { count: 2000, search: 600_000, useParked: 240_000 };
/** The limit is never reached. With no limit at all, a quorum queue would put a message that is given back at its end. */
const QUORUM = { [QUEUE_TYPE]: 'quorum', [DELIVERY_LIMIT]: 1_000_000_000 };
export const OWN_PREFIX = 'headroom.';

type Kind = 'due' | 'redelivered' | 'parked' | 'delay';

export class SideQueues {
  /** Whether the consumer's queue is replicated, or may be. */
  replicated = false;
  private readonly prefixes: string[];
  private policyEffect: string | undefined;
  private hasDeliveryLimit = false;
  /** By name, those that exist. */
  private readonly found = new Map<string, { kind: Kind; count: number }>();
  private countedAt = -Infinity;
  private searchedAt = -Infinity;
  private parkedUsedAt = performance.now();
  private readonly turns = new Turns();

  constructor(
    /** The queue's name, or a lasting name for a temporary queue. */
    readonly queueName: string,
    private readonly state: QueueState,
    private readonly copier: Copier,
    /** A queue that the consumer must read has been declared. */
    private readonly declaredReadable: () => void,
  ) {
    this.prefixes = queueName.startsWith(OWN_PREFIX) ? [queueName] : [OWN_PREFIX + queueName, queueName];
  }

  get isBlocked(): boolean {
    return this.copier.blocked !== undefined;
  }

  /** Set once a policy has been seen to remove a side queue or its messages. */
  get warning(): string | undefined {
    return this.policyEffect && `exclude ${OWN_PREFIX}* from policies: ${this.policyEffect}`;
  }

  /** Under a policy's delivery limit, to take a waiting retry and give it back would end its delay early. */
  get mayLookAtDelayed(): boolean {
    return !this.hasDeliveryLimit;
  }

  kindOf(name: string): Kind | undefined {
    return this.found.get(name)?.kind;
  }

  names(kind: Kind): string[] {
    return [...this.found].flatMap(([name, queue]) => (queue.kind === kind ? [name] : []));
  }

  countOf(name: string): number {
    return this.found.get(name)?.count ?? 0;
  }

  total(kind: Kind): number {
    return this.names(kind).reduce((sum, name) => sum + this.countOf(name), 0);
  }

  /** Keeps a count right until the next time that the broker is asked. */
  adjust(name: string, change: number): void {
    const queue = this.found.get(name);
    if (queue) queue.count = Math.max(0, queue.count + change);
  }

  async add(kind: 'due' | 'redelivered', copy: Copy): Promise<void> {
    this.adjust(await this.copier.send(this.plainRoute(kind), copy), 1);
  }

  /** A copy that is given up breaks the order. So if only the copier's connection is lost, the copy is sent once more. */
  async addInOrder(copy: Copy, isStillWanted: () => boolean): Promise<void> {
    try {
      await this.add('redelivered', copy);
    } catch (error) {
      if (!(error instanceof CopyInterrupted && isStillWanted())) throw error;
      await this.add('redelivered', copy);
    }
  }

  /** Gets ready to copy returned messages, if there have been any before. A failure shows when a copy is sent. */
  async prepareForReturns(): Promise<void> {
    if (this.names('redelivered').length) await this.copier.prepare(this.plainRoute('redelivered')).catch(() => {});
  }

  async delay(copy: Copy, milliseconds: number): Promise<void> {
    const name = await this.copier.send(this.delayRoute(milliseconds), copy);
    // An empty delay queue may be about to expire, and only a queue that has been used since is sure to keep the copy.
    const wasEmpty = !this.countOf(name);
    this.adjust(name, 1);
    if (wasEmpty) await this.keepAlive(await this.copier.model(), name);
  }

  /** RabbitMQ has dead-lettered a message from this queue. Only the time to live of a delay queue should do that. */
  noteDeadLetter(queue: string, reason: string): void {
    if (reason === 'delivery_limit') this.hasDeliveryLimit = true;
    else if (reason === 'expired' && this.kindOf(queue) === 'parked') this.policyEffect = `messages expire in ${queue}`;
  }

  /** A queue `Q.parked` that exists stays in use, since a flow or an alert may name it. */
  async park(copy: Copy): Promise<void> {
    const prefixes = this.found.has(`${this.queueName}.parked`) ? this.prefixes.toReversed() : this.prefixes;
    const declare = async (model: ChannelModel, prefix: string): Promise<string> =>
      this.declare(model, prefix, 'parked', '', await this.deadLetterArguments(model, prefix, this.replicated));
    const route = this.route('parked', declare, prefixes);
    this.adjust(await this.copier.send(route, copy), 1);
  }

  /** Only for a message that is to be rejected, which needs the dead-letter exchange of its own queue. */
  async sendBack(copy: Copy): Promise<void> {
    const declare = (model: ChannelModel, prefix: string): Promise<string> =>
      onChannel(model, (channel) => bindFanout(channel, this.queueName, `${prefix}.return`));
    await this.copier.send(this.route('return', declare), copy);
  }

  /** Counts the side queues if that is due, or now if `force` is set. */
  refresh(model: ChannelModel, force = false): Promise<void> {
    const now = performance.now();
    if (!force && now - this.countedAt < EVERY_MS.count) return Promise.resolve();
    const searches = force || now - this.searchedAt >= EVERY_MS.search;
    this.countedAt = now;
    if (searches) this.searchedAt = now;
    return this.inTurn(() => this.count(model, searches));
  }

  /** One at a time: a look at the parked messages holds some, which a count or another look would miss. */
  inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    return this.turns.run(step);
  }

  private async count(model: ChannelModel, searches: boolean): Promise<void> {
    const suffixes = [
      'due',
      'redelivered',
      'parked',
      ...this.state.delays.toSorted((a, b) => a - b).map((seconds) => `delay.${seconds}s`),
    ];
    for (const prefix of this.prefixes) {
      for (const suffix of suffixes) {
        const [name, kind] = [`${prefix}.${suffix}`, suffix.split('.')[0] as Kind];
        const isPossible = kind !== 'delay' || this.found.has(`${prefix}.due`);
        if (!this.found.has(name) && !(searches && isPossible)) continue;
        const queue = await countQueue(model, name);
        // Only a quorum queue can expire while it is counted. After a reconnect, the broker may be a new one.
        const canExpire = kind === 'delay' || (this.replicated && this.countOf(name) > 0);
        if (queue) this.found.set(name, { kind, count: queue.messageCount });
        else if (this.found.delete(name) && canExpire && !searches)
          this.policyEffect = `${name} expired or was deleted`;
        if (queue?.messageCount && kind === 'delay') await this.keepAlive(model, name);
      }
    }
    if (!this.replicated || performance.now() - this.parkedUsedAt < EVERY_MS.useParked) return;
    this.parkedUsedAt = performance.now();
    // A parked queue under the user's name may have a delivery limit and nowhere to dead-letter to.
    const parked = `${this.prefixes[0]}.parked`;
    if (this.countOf(parked)) await this.keepAlive(model, parked);
  }

  /** Counting keeps a classic queue from expiring. A quorum queue expires unless a message is requested from it. */
  private async keepAlive(model: ChannelModel, name: string): Promise<void> {
    if (!this.mayLookAtDelayed) return;
    await onChannel(model, async (channel) => {
      if (await getFromExpiring(channel, name)) channel.nackAll(true);
    });
  }

  /** Only a quorum queue keeps a dead-lettered message until the next queue has confirmed it. */
  private async deadLetterArguments(model: ChannelModel, prefix: string, isQuorum: boolean): Promise<object> {
    const exchange = await this.declare(model, prefix, 'due');
    return { [DEAD_LETTER_EXCHANGE]: exchange, ...(isQuorum && { 'x-dead-letter-strategy': 'at-least-once' }) };
  }

  private plainRoute(kind: Kind): Route {
    return this.route(kind, (model, prefix) => this.declare(model, prefix, kind));
  }

  private delayRoute(milliseconds: number): Route {
    const seconds = milliseconds / 1000;
    return this.route(`delay.${seconds}s`, async (model, prefix) => {
      const name = await this.declare(model, prefix, 'delay', `.${seconds}s`, {
        ...QUORUM,
        'x-message-ttl': milliseconds,
        ...(await this.deadLetterArguments(model, prefix, true)),
      });
      if (!this.state.delays.includes(seconds)) this.state.delays.push(seconds);
      return name;
    });
  }

  /** Takes the first prefix that the user has the rights to. */
  private route(
    name: string,
    declare: (model: ChannelModel, prefix: string) => Promise<string>,
    prefixes = this.prefixes,
  ): Route {
    const [first, second] = prefixes;
    return {
      name,
      declare: (model) =>
        declare(model, first).catch((error: AmqpError) => {
          if (error.code !== ACCESS_REFUSED || !second) throw error;
          return declare(model, second);
        }),
    };
  }

  /** A queue that exists is used as it is. A length limit from a policy refuses new copies, and drops no old one. */
  private async declare(model: ChannelModel, prefix: string, kind: Kind, ending = '', more = {}): Promise<string> {
    const name = `${prefix}.${kind}${ending}`;
    const type = this.replicated ? QUORUM : { [QUEUE_TYPE]: 'classic' };
    const queueArguments = { ...type, 'x-overflow': 'reject-publish', ...more };
    const existing = await countQueue(model, name);
    await onChannel(model, async (channel) => {
      if (!existing) await channel.assertQueue(name, { arguments: queueArguments });
      await bindFanout(channel, name, name);
    });
    this.found.set(name, { kind, count: existing?.messageCount ?? 0 });
    if (kind === 'due' || kind === 'redelivered') this.declaredReadable();
    return name;
  }
}

/** A queue that the user may not see is as good as missing. */
function countQueue(model: ChannelModel, name: string): Promise<{ messageCount: number } | undefined> {
  return ifFound(model, (channel) => channel.checkQueue(name)).catch((error: AmqpError) => {
    if (error.code !== ACCESS_REFUSED) throw error;
    return undefined;
  });
}

async function bindFanout(channel: Channel, queue: string, exchange: string): Promise<string> {
  await channel.assertExchange(exchange, 'fanout');
  await channel.bindQueue(queue, exchange, '');
  return exchange;
}
