/** The words of a consumer's status. */
import type { Claim } from '../../src/amqp/flow/claim';
import { brief, briefSeconds, shorten } from '../../src/values';
import { MAX_DONE_KEYS } from '../../src/work/done-keys';
import type { Progress } from '../../src/work/engine';
import type { Keys } from '../../src/work/job';
import { anyAckNode } from './ack';

export interface AdviceOptions {
  queueName: string;
  keyPaths: Keys;
  ackTimeout: number;
  rateLimit?: number;
}

/** What the status says beside the engine's progress. */
export interface Notices {
  lastParkReason: string;
  missingKey: keyof Keys | undefined;
  forgetsKeys: boolean | undefined;
  /** The node for which a Status node has paused the consumer. */
  absent: string | undefined;
  warnings?: string[];
  /** Why the broker takes no copies at present. */
  blocked?: string;
}

/** Seconds in the flow after which the status asks whether a delivery is stuck. */
const OVERDUE_SECONDS = 5;
/** A rate below this share of the limit is worth advice. The advised prefetch has the same margin. */
const SHORT_OF_LIMIT = 0.8;
const KEY_LABELS: Required<Keys> = { order: 'Order by', limit: 'Limit by', unique: 'Unique by' };

/** The problem that stops all work, if there is one. */
export function obstacleOf(progress: Progress, notices: Notices, options: AdviceOptions): string | undefined {
  const { inFlight, backlog, outage, oldest, refusedFor, held, heldKeys } = progress;
  const refused = progress.refused ?? (notices.blocked && held ? { count: held, reason: notices.blocked } : undefined);
  if (refused) return `holding ${refused.count}: ${copyAdvice(refused.reason, options)}`;
  if (notices.absent) return `paused until ${notices.absent} is back, ${backlog} waiting`;
  if (outage && !heldKeys.length) return outageAdvice(outage);
  if (progress.isFull) return `fix the work: ${held} failing messages block the queue`;
  if (inFlight && !anyAckNode()) return `${inFlight} unacked: add an ack node after the work`;
  if (oldest && oldest.seconds >= Math.min(OVERDUE_SECONDS, options.ackTimeout / 2)) {
    const [node, seconds] = [(oldest.job.work as Claim).awaitedNode, Math.round(oldest.seconds)];
    if (node) return `check ${node.name} and its timeout: no answer for ${seconds} s, ${inFlight} unacked`;
    return `${inFlight} unacked, one for ${seconds} s: does every path reach an ack node?`;
  }
  if (progress.rate === 0) return `paused, ${backlog} waiting`;
  if (refusedFor > 0 && !heldKeys.length)
    return `refused by the service: pausing ${briefSeconds(refusedFor)}, ${backlog} waiting`;
  return undefined;
}

/** Problems that do not stop the consumer's work. */
export function cautionsOf(progress: Progress, notices: Notices, { keyPaths }: AdviceOptions): string[] {
  const { parked, lastFailure, heldKeys, outage } = progress;
  const { lastParkReason, missingKey, forgetsKeys, warnings = [] } = notices;
  const others = heldKeys.length > 1 ? ` and ${heldKeys.length - 1} more` : '';
  return [
    parked && `${parked} parked${lastParkReason && `: ${shorten(lastParkReason, 40)}`}`,
    heldKeys.length && `${shorten(heldKeys[0], 20)}${others}: ${outage ? outageAdvice(outage) : 'refused, pausing'}`,
    missingKey && `check ${KEY_LABELS[missingKey]}: msg.${keyPaths[missingKey]} is missing`,
    forgetsKeys && `lower Unique for: only ${MAX_DONE_KEYS} keys can be remembered`,
    ...warnings,
    lastFailure && !heldKeys.length && `retrying: ${shorten(lastFailure, 60)}`,
  ].filter((caution): caution is string => !!caution);
}

/** By Little's law, a rate needs rate × latency deliveries in the flow. `latency` is in milliseconds. */
export function prefetchAdvice(limit: number, rate: number, prefetch: number, latency: number): string | undefined {
  const needed = (limit * latency) / 1000;
  if (rate >= SHORT_OF_LIMIT * limit || SHORT_OF_LIMIT * needed <= prefetch) return undefined;
  return `raise Prefetch to ${Math.ceil(needed / SHORT_OF_LIMIT)} to reach the rate limit of ${brief(limit)}/s`;
}

export function copyAdvice(reason: string, { queueName }: AdviceOptions): string {
  const rights = `grant the rights to configure, write and read headroom.${queueName.replace(/^headroom\./, '')}.*`;
  return /refused for this user/.test(reason)
    ? `${rights} (${reason})`
    : `the broker does not store retries or parked messages: ${reason}`;
}

function outageAdvice(reason: string): string {
  return reason.includes('the login') ? `${reason}: only probes go out` : `service down, probing: ${reason}`;
}
