/** What a consumer remembers of its queue over a restart. */
import * as v from 'valibot';

const count = v.pipe(v.number(), v.integer(), v.minValue(0));

const binding = v.object({ exchange: v.string(), key: v.string(), arguments: v.record(v.string(), v.unknown()) });

const streamState = v.object({
  /** The setting from which reading began. Another setting begins again. */
  start: v.string(),
  /** The time of day at which it began. */
  startedAt: v.number(),
  /** One past the highest offset that has come, once one has. */
  next: v.optional(count),
  /** The offsets below `next` that are not settled. */
  pending: v.array(count),
});

/** `due` is the time of day of the next attempt. It only tells when a record may be forgotten. */
const heldFailure = v.object({ attempts: count, due: v.number() });

const common = {
  /** The consumer created the queue, and no message has come. */
  unused: v.boolean(),
  bindings: v.array(binding),
  lastParkReason: v.string(),
  stream: v.optional(streamState),
  /** By the digest of a message. */
  heldFailures: v.record(v.string(), heldFailure),
};

const queueState = v.object({
  ...common,
  version: v.literal(2),
  /** The virtual host and the queue that all the rest is about. */
  subject: v.string(),
  /** The addresses and names under which their cluster has been seen. With none, any cluster is taken to be it. */
  cluster: v.array(v.string()),
  /** The delays in seconds for which a queue has been declared. */
  delays: v.array(v.number()),
  /** The window of the last session that kept the order of a quorum queue. */
  window: v.optional(count),
});

/** Its subject began with the name of one node of the cluster. */
const version1 = v.pipe(
  v.object({ ...common, version: v.literal(1), subject: v.string() }),
  v.transform((old) => {
    const subject = JSON.stringify((JSON.parse(old.subject) as unknown[]).slice(1));
    return { ...old, version: 2 as const, subject, cluster: [], delays: [] };
  }),
);

export type Binding = v.InferOutput<typeof binding>;
export type StreamState = v.InferOutput<typeof streamState>;
export type QueueState = v.InferOutput<typeof queueState>;

export interface QueueMemory {
  /** It is changed in place, and saved every second. */
  state: QueueState;
  /** Saves at once. */
  save(): Promise<void>;
}

export function restoreState(saved: unknown): QueueState {
  return v.parse(v.union([queueState, version1]), saved);
}

export function freshState(): QueueState {
  const about = { subject: '', cluster: [] };
  return { version: 2, ...about, unused: false, bindings: [], lastParkReason: '', heldFailures: {}, delays: [] };
}

/** Empties the state if it is about another queue. It is the same cluster if one address or name is the same. */
export function focusState(state: QueueState, subject: string, cluster: string[]): void {
  const isSameCluster = !state.cluster.length || cluster.some((name) => state.cluster.includes(name));
  if (state.subject !== subject || !isSameCluster)
    Object.assign(state, freshState(), { subject, stream: undefined, window: undefined });
  state.cluster = [...new Set([...state.cluster, ...cluster])];
}
