/** A consumer's condition at one moment, for its status and its metrics. */
import type { ReleaseLimits } from './gate';
import type { Session } from './session';
import type { QueueState } from './state';

export interface Progress {
  prefetch: number;
  inFlight: number;
  backlog: number;
  /** The rate limit is 0. */
  paused: boolean;
  /** Seconds left of a pause that the service has asked for. */
  refusedFor: number;
  /** Seconds since the oldest delivery in flight was released or last kept alive. */
  oldest: number;
  /** Deliveries that have failed and are still unacked. */
  aside: number;
  /** Those that the broker would not take a copy of, and its last word on that. */
  uncopied: { count: number; reason: string } | undefined;
  /** The last failure, while a message waits for its next attempt. */
  retrying: string | undefined;
  /** Failed deliveries fill a window that cannot grow. */
  crowdedOut: boolean;
  keyMissing: boolean;
  /** The last failure of a service that is down. */
  outage: string | undefined;
  parked: number;
  lastParkReason: string;
  /** The consumer created the queue, and no message has come. */
  unused: boolean;
}

export interface SideState {
  parked: number;
  /** Why the broker takes no copies at present. */
  blocked: string | undefined;
}

export function progressOf(session: Session, limits: ReleaseLimits, state: QueueState, side: SideState): Progress {
  const { gate, retries, aside, keyMissing } = session.dispatcher;
  const now = performance.now();
  const [oldest] = gate.inFlight.keys();
  const [refusal] = retries.uncopied.values();

  let uncopied = refusal ? { count: retries.uncopied.size, reason: refusal } : undefined;
  if (side.blocked && retries.held.size) uncopied = { count: retries.held.size, reason: side.blocked };
  return {
    prefetch: limits.prefetch,
    inFlight: gate.inFlight.size,
    backlog: session.sampler.backlog,
    paused: limits.pacer.paused,
    refusedFor: Math.max(0, limits.pausedUntil - now) / 1000,
    oldest: oldest ? (now - oldest.aliveAt) / 1000 : 0,
    aside,
    uncopied,
    retrying: now < retries.pending.until ? retries.pending.reason : undefined,
    crowdedOut: session.crowdedOut,
    keyMissing,
    outage: limits.breaker.outage,
    parked: side.parked,
    lastParkReason: state.lastParkReason,
    unused: state.unused,
  };
}
