/**
 * What kind of queue an existing one is. AMQP has no question for that, but RabbitMQ refuses a declaration that differs
 * from the queue and names one difference. So a declaration is corrected until it is accepted, which changes nothing.
 * Nothing depends on that for its safety: a refusal that is not understood leaves the kind unknown.
 */
import type { Channel, ChannelModel } from 'amqplib';
import { reasonOf } from '../../values';
import type { AmqpError } from '../errors';
import { onChannel } from './channels';

export type QueueType = 'classic' | 'quorum' | 'stream';

export interface Declaration {
  durable: boolean;
  autoDelete: boolean;
  arguments: Record<string, unknown>;
}

export interface QueueTraits {
  /** `unknown` is any queue that is not a stream. It is treated in the way that is safe for all of them. */
  type: QueueType | 'unknown';
  /** Unknown to a user without the right to configure the queue, and where the broker's refusals are not understood. */
  declaration: Declaration | undefined;
}

export const QUEUE_TYPE = 'x-queue-type';
export const SINGLE_ACTIVE = 'x-single-active-consumer';
export const DELIVERY_LIMIT = 'x-delivery-limit';
export const DEAD_LETTER_EXCHANGE = 'x-dead-letter-exchange';

/** More than the arguments that RabbitMQ compares. */
const MAX_CORRECTIONS = 24;

const DIFFERENCE =
  /inequivalent arg '([\w-]+)'.* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)"?$/s;

/** `guess` is tried first. Each difference costs a line in the broker's log. */
export async function inspectQueue(model: ChannelModel, queue: string, guess: Declaration): Promise<QueueTraits> {
  const declaration = await learnDeclaration(model, queue, guess);
  if (declaration) return { type: typeIn(declaration), declaration };
  // LavinMQ compares arguments exactly, so the type that was added to the guess may be the only difference.
  if (await isAccepted(model, (channel) => channel.assertQueue(queue, guess)))
    return { type: typeIn(guess), declaration: guess };
  return { type: (await isStream(model, queue)) ? 'stream' : 'unknown', declaration };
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
  for (let corrections = 0; corrections < MAX_CORRECTIONS; corrections++) {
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

/**
 * Needs only the right to read: a stream alone takes a consumer with an offset, and then only with a prefetch. Other
 * brokers ignore an offset on an ordinary queue, where the trial would take messages, so they are not asked.
 */
async function isStream(model: ChannelModel, queue: string): Promise<boolean> {
  const takesOffset = (prefetch: number): Promise<boolean> =>
    isAccepted(model, async (channel) => {
      await channel.prefetch(prefetch);
      await channel.consume(queue, () => {}, { arguments: { 'x-stream-offset': 'next' } });
    });
  if (model.connection.serverProperties.product !== 'RabbitMQ') return false;
  return (await takesOffset(1)) && !(await takesOffset(0));
}

/** Only the broker's refusal is an answer. A lost connection is an error. */
function isAccepted(model: ChannelModel, step: (channel: Channel) => Promise<unknown>): Promise<boolean> {
  return onChannel(model, step).then(
    () => true,
    (error: AmqpError) => (typeof error.code === 'number' ? false : Promise.reject(error)),
  );
}
