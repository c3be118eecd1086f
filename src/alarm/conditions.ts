/** Which of a topic's alarm conditions hold. A condition changes only when the change has lasted for its delay. */
import * as v from 'valibot';
import { ALARM_KINDS, type AlarmKind } from '../messages/alarm';
import { finite } from '../schemas';
import { hasLasted, type Span } from './spans';

const detailsSchema = v.object({
  /** The time of the sample that showed it. */
  time: finite,
  value: finite,
  limit: v.optional(finite),
  expected: v.optional(finite),
  reaches: v.optional(finite),
  /** How long the sensor has been silent or stuck. */
  lastedMs: v.optional(finite),
});
export type AlarmDetails = v.InferOutput<typeof detailsSchema>;

export interface Change extends AlarmDetails {
  kind: AlarmKind;
  active: boolean;
  /** When the change began. */
  since: number;
  /** The change concerns a whole device. The value is then the value of one of its fields. */
  isDevice?: boolean;
}

export const pendingSchema = v.object({
  kind: v.picklist(ALARM_KINDS),
  active: v.boolean(),
  since: finite,
  details: detailsSchema,
  lasted: v.object({ samples: finite, ms: finite }),
  delay: v.object({ samples: finite, ms: finite }),
});
export type Pending = v.InferOutput<typeof pendingSchema>;

export const AT_ONCE: Span = { samples: 0, ms: 0 };

export class Conditions {
  private readonly active: Map<AlarmKind, AlarmDetails>;
  private readonly pending = new Map<AlarmKind, Pending>();

  constructor(
    active: (AlarmDetails & { kind: AlarmKind })[],
    pending: Pending[],
    private readonly report: (change: Change) => void,
  ) {
    this.active = new Map(active.map((details) => [details.kind, details]));
    for (const entry of pending) if (entry.active !== this.isActive(entry.kind)) this.pending.set(entry.kind, entry);
  }

  isActive(kind: AlarmKind): boolean {
    return this.active.has(kind);
  }

  /** The details with which an active alarm was raised. */
  raisedWith(kind: AlarmKind): AlarmDetails | undefined {
    return this.active.get(kind);
  }

  /** The sample confirms the present state, so a pending change is cancelled. */
  keep(kind: AlarmKind): void {
    this.pending.delete(kind);
  }

  /** The sample shows the opposite of the present state. The state changes when this has lasted for the delay. */
  change(kind: AlarmKind, details: AlarmDetails, delay: Span): void {
    const { since, lasted } = this.pending.get(kind) ?? { since: details.time, lasted: { samples: 0, ms: 0 } };
    const entry = { kind, active: !this.isActive(kind), since, details, lasted, delay };
    lasted.samples++;
    if (hasLasted(lasted, delay)) this.complete(entry, details.time);
    else this.pending.set(kind, entry);
  }

  /**
   * Adds the time between two samples to the pending changes. Then call `settle` for the changes that the new sample
   * contradicts.
   */
  advance(elapsedMs: number): void {
    if (this.pending.size) for (const { lasted } of this.pending.values()) lasted.ms += elapsedMs;
  }

  /**
   * A value applies until the next sample, because many sensors report only on change. So a change is complete if its
   * delay has passed between two samples. `waitedMs` is the part of that time that `advance` has not counted yet.
   */
  settle(kind: AlarmKind, waitedMs = 0): void {
    const entry = this.pending.get(kind);
    if (!entry || entry.lasted.samples < entry.delay.samples || entry.lasted.ms + waitedMs <= entry.delay.ms) return;
    this.complete(entry, Math.max(entry.details.time, entry.since + entry.delay.ms));
  }

  state(): Pending[] {
    return [...this.pending.values()].map((entry) => ({ ...entry, lasted: { ...entry.lasted } }));
  }

  private complete({ kind, active, since, details }: Pending, time: number): void {
    this.pending.delete(kind);
    if (active) this.active.set(kind, details);
    else this.active.delete(kind);
    this.report({ ...details, kind, active, since: since - (active ? (details.lastedMs ?? 0) : 0), time });
  }
}
