/** The consumer's queue, exchange and bindings. What exists is used as it is; only our own stale bindings are removed. */
import { isDeepStrictEqual } from 'node:util';
import type { Channel, ChannelModel } from 'amqplib';
import { join } from '../../runtime/listeners';
import { ifFound, onChannel } from './channels';
import { inspectQueue, QUEUE_TYPE, typeIn, type Declaration, type QueueTraits } from './inspect';
import type { Binding, QueueState } from './state';

export interface TopologyOptions {
  queue: string;
  /** The queue is this connection's own, and goes with it. */
  temporary: boolean;
  /** For a queue that has to be declared. */
  queueArguments: Record<string, unknown>;
  /** Empty for no binding. */
  exchange: string;
  /** For an exchange that has to be declared. */
  exchangeType: string;
  bindingKeys: string[];
  bindingArguments: Record<string, unknown>;
}

export interface Prepared {
  traits: QueueTraits;
  createdQueue: boolean;
  createdExchange: boolean;
  /** Queue arguments of the settings that the existing queue does not have. */
  unapplied: string[];
  unbound: Binding[];
}

/** Those of the running consumers. Two may share a queue and a binding. */
const running = new Set<Topology>();

export class Topology {
  readonly close = join(running, this);
  private readonly wanted: Declaration;
  private readonly bindings: Binding[];
  /** How the queue was declared when it was last seen. */
  private seen: Declaration | undefined;
  /** It was there already, and differs from what the settings would declare. */
  private foreign = false;

  constructor(private readonly options: TopologyOptions) {
    const { exchange, bindingKeys, bindingArguments, queueArguments } = options;
    this.wanted = { durable: true, autoDelete: false, arguments: queueArguments };
    this.bindings = exchange ? bindingKeys.map((key) => ({ exchange, key, arguments: bindingArguments })) : [];
  }

  async prepare(model: ChannelModel, state: QueueState): Promise<Prepared> {
    const { queue, temporary, exchange, exchangeType } = this.options;
    const createdQueue = await this.declareQueue(model);
    const traits: QueueTraits = temporary
      ? { type: 'classic', declaration: this.wanted }
      : await inspectQueue(model, queue, this.seen ?? this.wanted);
    this.seen = traits.declaration;
    this.foreign = !createdQueue && !isAlike(traits.declaration, this.wanted);

    const createdExchange = !!exchange && !(await ifFound(model, (channel) => channel.checkExchange(exchange)));
    if (createdExchange) await onChannel(model, (channel) => channel.assertExchange(exchange, exchangeType));
    const unbound = await this.bind(model, state);
    return { traits, createdQueue, createdExchange, unbound, unapplied: unappliedIn(traits.declaration, this.wanted) };
  }

  /** An exchange that is deleted and declared again has lost its bindings. Returns whether the exchange exists. */
  async bindAgain(model: ChannelModel): Promise<boolean> {
    if (!this.bindings.length) return true;
    return !!(await ifFound(model, (channel) => this.addBindings(channel).then(() => true)));
  }

  private async addBindings(channel: Channel): Promise<void> {
    for (const { exchange, key, arguments: matching } of this.bindings) {
      await channel.bindQueue(this.options.queue, exchange, key, matching);
    }
  }

  /** Returns whether a lasting queue had to be created. */
  private async declareQueue(model: ChannelModel): Promise<boolean> {
    const { queue, temporary, queueArguments } = this.options;
    if (temporary) {
      const declaration = { exclusive: true, durable: false, arguments: queueArguments };
      await onChannel(model, (channel) => channel.assertQueue(queue, declaration));
      return false;
    }
    if (await ifFound(model, (channel) => channel.checkQueue(queue))) return false;
    // Declared without its owner's arguments, the queue would refuse its owner.
    if (this.foreign) throw new Error(`have its owner declare queue ${queue} again, or redeploy: it was deleted`);
    await onChannel(model, (channel) => channel.assertQueue(queue, this.wanted));
    this.seen = undefined;
    return true;
  }

  /** The new bindings come first, so that no message falls between the two. Returns those that were removed. */
  private async bind(model: ChannelModel, state: QueueState): Promise<Binding[]> {
    const { queue } = this.options;
    if (this.bindings.length) await onChannel(model, (channel) => this.addBindings(channel));

    const inUse = [...running].flatMap((other) => (other.options.queue === queue ? other.bindings : []));
    const stale = state.bindings.filter((old) => !inUse.some((binding) => isSameBinding(binding, old)));
    for (const { exchange, key, arguments: matching } of stale) {
      await ifFound(model, (channel) => channel.unbindQueue(queue, exchange, key, matching));
    }
    state.bindings = this.bindings;
    return stale;
  }
}

function isSameBinding(one: Binding, other: Binding): boolean {
  return isDeepStrictEqual({ ...one }, { ...other });
}

function unappliedIn(actual: Declaration | undefined, wanted: Declaration): string[] {
  if (!actual) return [];
  const has: Record<string, unknown> = { ...actual.arguments, [QUEUE_TYPE]: typeIn(actual) };
  return Object.keys(wanted.arguments).filter((name) => !isDeepStrictEqual(has[name], wanted.arguments[name]));
}

function isAlike(actual: Declaration | undefined, wanted: Declaration): boolean {
  const whole = (one: Declaration): object => ({ ...one, arguments: { ...one.arguments, [QUEUE_TYPE]: typeIn(one) } });
  return !!actual && isDeepStrictEqual(whole(actual), whole(wanted));
}
