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

/** `due` is the time of day of the next attempt. */
const heldFailure = v.object({ attempts: count, due: v.number() });

const queueState = v.object({
  version: v.literal(1),
  /** The cluster and queue that all the rest is about. */
  subject: v.string(),
  /** The consumer created the queue, and no message has come. */
  unused: v.boolean(),
  bindings: v.array(binding),
  lastParkReason: v.string(),
  stream: v.optional(streamState),
  /** By the digest of a message. */
  heldFailures: v.record(v.string(), heldFailure),
});

export type Binding = v.InferOutput<typeof binding>;
export type StreamState = v.InferOutput<typeof streamState>;
export type HeldFailure = v.InferOutput<typeof heldFailure>;
export type QueueState = v.InferOutput<typeof queueState>;

export function restoreState(saved: unknown): QueueState {
  return v.parse(queueState, saved);
}

export function freshState(subject: string): QueueState {
  return { version: 1, subject, unused: false, bindings: [], lastParkReason: '', heldFailures: {} };
}
