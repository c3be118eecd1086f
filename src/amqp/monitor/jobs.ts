/** A queue's unacknowledged messages and the connections that hold them, from the management API. */
import * as v from 'valibot';
import type { Jobs } from '../../fleet/types';
import type { Broker } from '../broker';
import { fetchChannels, fetchQueue } from './management';

const queueSchema = v.object({
  messages_unacknowledged: v.number(),
  consumer_details: v.optional(v.array(v.object({ channel_details: v.unknown() })), []),
});
const consumerChannel = v.object({ name: v.string(), peer_host: v.string(), peer_port: v.number() });
const channelsSchema = v.array(v.object({ name: v.string(), messages_unacknowledged: v.optional(v.number(), 0) }));

/** Rejects if the API does not tell how many there are. A user without the monitoring tag sees only some channels. */
export async function fetchJobs(broker: Broker, queue: string, signal: AbortSignal): Promise<Jobs> {
  const [report, channels] = await Promise.all([
    fetchQueue(broker, queue, signal).then((answer) => v.parse(queueSchema, answer)),
    fetchChannels(broker, signal)
      .then((answer) => v.parse(channelsSchema, answer))
      .catch(() => []),
  ]);
  // A consumer that has just arrived has no details yet, and one channel can have several consumers.
  const consuming = report.consumer_details.flatMap(({ channel_details: details }) =>
    v.is(consumerChannel, details) ? [details] : [],
  );
  const peerByChannel = new Map(consuming.map(({ name, peer_host: host, peer_port: port }) => [name, { host, port }]));
  const holders = channels.flatMap(({ name, messages_unacknowledged: jobs }) => {
    const peer = peerByChannel.get(name);
    return peer && jobs > 0 ? [{ ...peer, jobs }] : [];
  });
  return { inProgress: report.messages_unacknowledged, holders };
}
