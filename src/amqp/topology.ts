import type { Channel, ChannelModel } from 'amqplib';
import type { AmqpError } from './errors';

export interface Topology {
  queue: string;
  /** For a queue that has to be declared. */
  queueArguments: Record<string, unknown>;
  /** Empty for no binding. */
  exchange: string;
  /** For an exchange that has to be declared. */
  exchangeType: string;
  bindingKeys: string[];
  bindingArguments: Record<string, unknown>;
}

const NOT_FOUND = 404;

/** Adds what is missing, durable. What exists is used as it is, and nothing is ever removed. */
export async function declare(connection: ChannelModel, topology: Topology): Promise<void> {
  const { queue, exchange, bindingKeys } = topology;
  const step = async (action: (channel: Channel) => Promise<unknown>): Promise<void> => {
    const channel = await connection.createChannel();
    // A refusal closes the channel and also rejects the action, which is where it is handled.
    await action(channel.on('error', () => {}));
    await channel.close();
  };
  const ifMissing = (action: (channel: Channel) => Promise<unknown>) => (error: AmqpError) => {
    if (error.code !== NOT_FOUND) throw error;
    return step(action);
  };

  await step((channel) => channel.checkQueue(queue)).catch(
    ifMissing((channel) => channel.assertQueue(queue, { arguments: topology.queueArguments })),
  );
  if (!exchange) return;
  await step((channel) => channel.checkExchange(exchange)).catch(
    ifMissing((channel) => channel.assertExchange(exchange, topology.exchangeType)),
  );
  for (const key of bindingKeys) {
    await step((channel) => channel.bindQueue(queue, exchange, key, topology.bindingArguments));
  }
}
