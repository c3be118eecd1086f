/**
 * The queues beside a consumer's own queue Q. Each is declared when it is first needed, with an exchange of the same name,
 * so that a copy keeps its routing key.
 *
 *     headroom.Q.delay.1s, .2s, … ── when its time is up ──▶ headroom.Q.due ──▶ the consumer
 *     headroom.Q.parked ───────────────── unpark ──────────▶
 *
 * A message that the consumer has taken never goes back into Q, whose limits could drop it or push out another. The names
 * do not begin with Q, so a policy for Q does not match them. A user with no rights to them gets `Q.due` and so on.
 */
import type { Channel, ChannelModel } from 'amqplib';
import { Turns } from '../../turns';
import { ACCESS_REFUSED, type AmqpError } from '../errors';
import { ifFound, majorVersion, onChannel } from './channels';
import type { Copier, Route } from './copier';
import type { Copy } from './copy';
import { DEAD_LETTER_EXCHANGE, DELIVERY_LIMIT, QUEUE_TYPE } from './inspect';
import type { QueueState } from './state';

/** How often the side queues are counted, and looked for. Each that is missing costs a line in the broker's log. */
const EVERY_MS = { count: 2000, search: 600_000 };
/**
 * A quorum queue drops a message that it has taken back more often than its delivery limit, which a policy can set unseen.
 * So a message that has come back this often is exchanged for a fresh copy. Only a policy for all queues reaches our names.
 */
const MAX_RETURNS = { usersName: 1, ownName: 3 };
const OWN_PREFIX = 'headroom.';

type Kind = 'due' | 'parked' | 'delay';

export class SideQueues {
  /** Whether the consumer's queue is replicated, or may be. */
  replicated = false;
  private readonly prefixes: string[];
  /** By name, those that exist. */
  private readonly found = new Map<string, { kind: Kind; count: number }>();
  private countedAt = -Infinity;
  private searchedAt = -Infinity;
  private readonly turns = new Turns();

  constructor(
    /** The queue's name, or a lasting name for a temporary queue. */
    readonly queueName: string,
    private readonly state: QueueState,
    private readonly copier: Copier,
    private readonly declaredDue: () => void,
  ) {
    this.prefixes = queueName.startsWith(OWN_PREFIX) ? [queueName] : [OWN_PREFIX + queueName, queueName];
  }

  get isBlocked(): boolean {
    return this.copier.blocked !== undefined;
  }

  names(kind: Kind): string[] {
    return [...this.found].flatMap(([name, queue]) => (queue.kind === kind ? [name] : []));
  }

  total(kind: Kind): number {
    return this.names(kind).reduce((sum, name) => sum + this.found.get(name)!.count, 0);
  }

  /** Keeps a count right until the next time that the broker is asked. */
  adjust(name: string, change: number): void {
    const queue = this.found.get(name);
    if (queue) queue.count = Math.max(0, queue.count + change);
  }

  maxReturns(name: string): number {
    return name.startsWith(OWN_PREFIX + this.queueName) ? MAX_RETURNS.ownName : MAX_RETURNS.usersName;
  }

  /** With no delay, the copy goes straight to the due queue. */
  async retry(copy: Copy, seconds: number): Promise<void> {
    const milliseconds = Math.round(1000 * seconds);
    const route = milliseconds
      ? this.delayRoute(milliseconds)
      : this.route('due', (model, prefix) => this.declare(model, prefix, 'due'));
    this.adjust(await this.copier.send(route, copy), 1);
  }

  /** A queue `Q.parked` that exists stays in use, since a flow or an alert may name it. */
  async park(copy: Copy): Promise<void> {
    const prefixes = this.found.has(`${this.queueName}.parked`) ? this.prefixes.toReversed() : this.prefixes;
    const route = this.route('parked', (model, prefix) => this.declare(model, prefix, 'parked'), prefixes);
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
    const suffixes = ['due', 'parked', ...this.state.delays.map((seconds) => `delay.${seconds}s`)];
    for (const prefix of this.prefixes) {
      for (const suffix of suffixes) {
        const [name, kind] = [`${prefix}.${suffix}`, suffix.split('.')[0] as Kind];
        const isPossible = kind !== 'delay' || this.found.has(`${prefix}.due`);
        if (!this.found.has(name) && !(searches && isPossible)) continue;
        const queue = await countQueue(model, name);
        if (queue) this.found.set(name, { kind, count: queue.messageCount });
        else this.found.delete(name);
      }
    }
  }

  /** Only a quorum queue keeps a message that has expired until the next queue has confirmed it. */
  private delayRoute(milliseconds: number): Route {
    const seconds = milliseconds / 1000;
    return this.route(`delay.${seconds}s`, async (model, prefix) => {
      const name = await this.declare(model, prefix, 'delay', `.${seconds}s`, {
        [QUEUE_TYPE]: 'quorum',
        'x-message-ttl': milliseconds,
        [DEAD_LETTER_EXCHANGE]: await this.declare(model, prefix, 'due'),
        'x-dead-letter-strategy': 'at-least-once',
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
    const noLimit = this.replicated && majorVersion(model) >= 4 && { [DELIVERY_LIMIT]: -1 };
    const type = this.replicated ? 'quorum' : 'classic';
    const queueArguments = { [QUEUE_TYPE]: type, 'x-overflow': 'reject-publish', ...noLimit, ...more };
    const existing = await countQueue(model, name);
    await onChannel(model, async (channel) => {
      if (!existing) await channel.assertQueue(name, { arguments: queueArguments });
      await bindFanout(channel, name, name);
    });
    this.found.set(name, { kind, count: existing?.messageCount ?? 0 });
    if (kind === 'due') this.declaredDue();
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
