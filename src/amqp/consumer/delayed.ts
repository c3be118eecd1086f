/** The messages that wait in the delay queues for their next attempt. */
import type { Channel, ChannelModel } from 'amqplib';
import { shorten } from '../../values';
import { MAX_LISTED_BYTES, type FailedMessage, type Failure, type QueueMessage } from '../../work/source';
import { captureHeaders } from '../wire';
import { getFromExpiring, ifFound } from './channels';
import { copyOf, HEADERS } from './copy';
import { failedMessageOf, MAX_REASON_LENGTH } from './parked';
import type { SideQueues } from './side-queues';

export function addDelayed(
  sideQueues: SideQueues,
  message: QueueMessage,
  seconds: number,
  failure: Failure,
): Promise<void> {
  const milliseconds = Math.round(1000 * seconds);
  const more = {
    [HEADERS.reason]: shorten(failure.reason, MAX_REASON_LENGTH),
    [HEADERS.dueAt]: Date.now() + milliseconds,
  };
  const copy = copyOf(message, sideQueues.queueName, failure.attempts, more);
  return milliseconds ? sideQueues.delay(copy, milliseconds) : sideQueues.add('due', copy);
}

/** Takes the first messages and gives them back. They keep their places and their times to live. */
export async function listDelayed(
  sideQueues: SideQueues,
  model: ChannelModel,
  limit: number,
): Promise<FailedMessage[]> {
  const listed: FailedMessage[] = [];
  let bytes = 0;
  const hasRoom = (): boolean => listed.length < limit && bytes < MAX_LISTED_BYTES && sideQueues.mayLookAtDelayed;
  const listQueue = async (channel: Channel, queue: string): Promise<void> => {
    for (let raw; hasRoom() && (raw = await getFromExpiring(channel, queue)); bytes += raw.content.length) {
      captureHeaders(model, raw);
      listed.push(failedMessageOf(raw, sideQueues.queueName));
    }
    channel.nackAll(true);
  };
  await sideQueues.inTurn(async () => {
    const queues = sideQueues.names('delay').filter((name) => sideQueues.countOf(name));
    for (const queue of queues) await ifFound(model, (channel) => listQueue(channel, queue));
  });
  return listed.sort((one, other) => (one.timestamp ?? 0) - (other.timestamp ?? 0));
}
