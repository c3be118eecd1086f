import type { Channel, ChannelModel } from 'amqplib';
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
