import { ListItem } from './linked-list';
import type { Delivery } from './source';

/**
 * ```
 * arrived ─▶ behind ─▶ ready ─▶ working ─┬─▶ done
 *                        ▲               ├─▶ storing ─▶ stored
 *                        └─── delayed ◀──┴──────┘ (refused)
 * ```
 *
 * - `arrived`: its keys are being read.
 * - `behind`: an earlier job with the same order key is not finished.
 * - `ready`: it waits for a free slot, and for its turn under the limits.
 * - `working`: it is in the flow.
 * - `delayed`: it has failed, and waits here, unsettled, for its next attempt.
 * - `storing`: the source is storing it for a retry, or parking it.
 * - `done`: it was acked or rejected.
 * - `stored`: the source has it for a retry, or has parked it.
 * - `returned`: the source has taken it back. This can follow any state that is not `done` or `stored`.
 */
export type JobState =
  'arrived' | 'behind' | 'ready' | 'working' | 'delayed' | 'storing' | 'done' | 'stored' | 'returned';

/** The values of Order by, Limit by and Unique by. A message that lacks one is not subject to that rule. */
export interface Keys {
  order?: string;
  limit?: string;
  unique?: string;
}

/** The flow's side of a job that is `working`. */
export interface Work {
  /** When the flow last said that it is still at work. */
  readonly aliveAt: number;
  /** Its result no longer counts. `returned` says that the source will deliver the message again. */
  close(returned: boolean): void;
}

const NO_KEYS: Keys = {};

/** The record of one delivery in the engine. It may go through the flow several times. */
export class Job extends ListItem {
  state: JobState = 'arrived';
  keys = NO_KEYS;
  attempts: number;
  redelivered: boolean;
  /** False once the source has been told to settle the delivery. A failure can still come after an ack. */
  unsettled = true;
  work: Work | undefined = undefined;
  releasedAt = 0;
  /** The jobs in the flow at its release, itself included. */
  concurrency = 0;

  constructor(readonly delivery: Delivery) {
    super();
    this.attempts = delivery.attempts;
    this.redelivered = delivery.redelivered || delivery.attempts > 0;
  }

  /** The start of its ack timeout. */
  get aliveAt(): number {
    return Math.max(this.releasedAt, this.work?.aliveAt ?? 0);
  }
}
