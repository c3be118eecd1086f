import type { ChannelModel } from 'amqplib';
import { ACCESS_REFUSED, NOT_FOUND, type AmqpError } from './errors';

/** Advice for the user if the exchange does not exist. One that the user may not look at is taken to exist. */
export async function missingExchange(model: ChannelModel, exchange: string): Promise<string | undefined> {
  if (!exchange) return undefined;
  // A refusal closes the channel and also rejects the call, which is where it is handled.
  const channel = (await model.createChannel()).on('error', () => {});
  try {
    await channel.checkExchange(exchange);
    await channel.close();
  } catch (error) {
    const { code } = error as AmqpError;
    if (code === NOT_FOUND) return `Create the exchange, or check Exchange: there is no exchange "${exchange}"`;
    if (code !== ACCESS_REFUSED) throw error;
  }
  return undefined;
}
