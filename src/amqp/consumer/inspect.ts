/**
 * What kind of queue an existing one is. AMQP has no question for that, but RabbitMQ refuses a declaration that differs
 * from the queue and names one difference. So a declaration is corrected until it is accepted, which changes nothing.
 */
import type { ChannelModel } from 'amqplib';
import { reasonOf } from '../../values';
import { majorVersion, onChannel } from './channels';

export type QueueType = 'classic' | 'quorum' | 'stream';

export interface Declaration {
  durable: boolean;
  autoDelete: boolean;
  arguments: Record<string, unknown>;
}

export interface QueueTraits {
  type: QueueType;
  /** Unknown to a user without the right to configure the queue. */
  declaration: Declaration | undefined;
  /** The returns after which the queue drops a message, as far as that can be known without its policies. */
  deliveryLimit: number;
}

export const QUEUE_TYPE = 'x-queue-type';
export const SINGLE_ACTIVE = 'x-single-active-consumer';
export const DELIVERY_LIMIT = 'x-delivery-limit';
export const DEAD_LETTER_EXCHANGE = 'x-dead-letter-exchange';

/** RabbitMQ 4's default for quorum queues. */
export const DEFAULT_DELIVERY_LIMIT = 20;
/** More than the arguments that RabbitMQ compares. */
const MOST_CORRECTIONS = 24;

const DIFFERENCE =
  /inequivalent arg '([\w-]+)'.* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)"?$/s;

/** `guess` is tried first. Each difference costs a line in the broker's log. */
export async function inspectQueue(model: ChannelModel, queue: string, guess: Declaration): Promise<QueueTraits> {
  const declaration = await learnDeclaration(model, queue, guess);
  const type = declaration ? typeIn(declaration) : await learnType(model, queue);
  const limit = Number(
    declaration?.arguments[DELIVERY_LIMIT] ?? (majorVersion(model) < 4 ? -1 : DEFAULT_DELIVERY_LIMIT),
  );
  return { type, declaration, deliveryLimit: type === 'quorum' && limit >= 0 ? limit : Infinity };
}

export function typeIn(declaration: Declaration): QueueType {
  return (declaration.arguments[QUEUE_TYPE] ?? 'classic') as QueueType;
}

async function learnDeclaration(
  model: ChannelModel,
  queue: string,
  guess: Declaration,
): Promise<Declaration | undefined> {
  // Left out, the type would be the virtual host's default, and the answer would not name it.
  const declaration: Declaration = { ...guess, arguments: { [QUEUE_TYPE]: 'classic', ...guess.arguments } };
  for (let corrections = 0; corrections < MOST_CORRECTIONS; corrections++) {
    try {
      await onChannel(model, (channel) => channel.assertQueue(queue, declaration));
      return declaration;
    } catch (error) {
      const difference = DIFFERENCE.exec(reasonOf(error));
      if (!difference) return undefined;
      const [, name, value, type] = difference;
      correct(declaration, name, value, type);
    }
  }
  return undefined;
}

function correct(declaration: Declaration, name: string, value: string | undefined, type: string | undefined): void {
  if (name === 'durable') declaration.durable = value === 'true';
  else if (name === 'auto_delete') declaration.autoDelete = value === 'true';
  else if (value !== undefined) declaration.arguments[name] = parseArgument(name, value, type);
  else {
    delete declaration.arguments[name];
    // The broker refuses this key without its exchange.
    if (name === DEAD_LETTER_EXCHANGE) delete declaration.arguments['x-dead-letter-routing-key'];
  }
}

/** The broker leaves out the type when both sides have the same. */
function parseArgument(name: string, value: string, type: string | undefined): unknown {
  if (type === 'longstr' || name.startsWith('x-dead-letter')) return value;
  if (value === 'true' || value === 'false') return value === 'true';
  return /^-?\d+$/.test(value) ? Number(value) : value;
}

/** Needs only the right to read: a stream alone takes a consumer with an offset, and the others name their type. */
async function learnType(model: ChannelModel, queue: string): Promise<QueueType> {
  try {
    await onChannel(model, async (channel) => {
      await channel.prefetch(1);
      await channel.consume(queue, () => {}, { arguments: { 'x-stream-offset': 'next' } });
    });
    return 'stream';
  } catch (error) {
    return reasonOf(error).includes('rabbit_quorum_queue') ? 'quorum' : 'classic';
  }
}
