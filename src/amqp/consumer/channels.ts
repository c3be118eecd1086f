import type { Channel, ChannelModel, GetMessage } from 'amqplib';
import { NOT_FOUND, type AmqpError } from '../errors';

/** Runs a step on a channel of its own, since the broker closes the channel of a step that it refuses. */
export async function onChannel<Result>(
  model: ChannelModel,
  step: (channel: Channel) => Promise<Result>,
): Promise<Result> {
  const channel = await model.createChannel();
  try {
    // A refusal also rejects the step, which is where it is handled.
    return await step(channel.on('error', () => {}));
  } finally {
    await channel.close().catch(() => {});
  }
}

/** What a step gives, or `undefined` if the queue or exchange that it names does not exist. */
export function ifFound<Result>(
  model: ChannelModel,
  step: (channel: Channel) => Promise<Result>,
): Promise<Result | undefined> {
  return onChannel(model, step).catch((error: AmqpError) => {
    if (error.code !== NOT_FOUND) throw error;
    return undefined;
  });
}

/**
 * Takes the next message of a quorum queue whose messages expire. The caller closes the channel afterwards.
 * If a message expires at the moment of a `get`, RabbitMQ 3.10 does not dead-letter it until something else happens in
 * the queue. So an empty answer is followed by a subscription, which makes the queue pass that message on.
 */
export async function getFromExpiring(channel: Channel, queue: string): Promise<GetMessage | false> {
  const message = await channel.get(queue);
  if (message) return message;
  await channel.prefetch(1);
  await channel.consume(queue, () => {});
  return false;
}
