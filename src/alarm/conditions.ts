/** Which of a topic's alarm conditions hold. A condition changes only when the change has lasted for its delay. */
import * as v from 'valibot';
import { ALARM_KINDS, type AlarmKind } from '../messages/alarm';
import { finite } from '../schemas';
import { hasLasted, type Span } from './spans';

const factsSchema = v.object({
  /** The time of the sample that showed it. */
  time: finite,
  value: finite,
  limit: v.optional(finite),
  expected: v.optional(finite),
  reaches: v.optional(finite),
  /** How long the sensor has been silent or stuck. */
  lastedMs: v.optional(finite),
});
export type Facts = v.InferOutput<typeof factsSchema>;

export interface Change extends Facts {
  kind: AlarmKind;
  active: boolean;
  /** When the change began. */
  since: number;
  /** It is about a whole device, and the value is that of one field. */
  isDevice?: boolean;
}

export const pendingSchema = v.object({
  kind: v.picklist(ALARM_KINDS),
  active: v.boolean(),
  since: finite,
  facts: factsSchema,
  lasted: v.object({ samples: finite, ms: finite }),
  delay: v.object({ samples: finite, ms: finite }),
});
export type Pending = v.InferOutput<typeof pendingSchema>;

export const AT_ONCE: Span = { samples: 0, ms: 0 };

export class Conditions {
  private readonly active: Map<AlarmKind, Facts>;
  private readonly pending = new Map<AlarmKind, Pending>();

  constructor(
    active: (Facts & { kind: AlarmKind })[],
    pending: Pending[],
    private readonly report: (change: Change) => void,
  ) {
    this.active = new Map(active.map((facts) => [facts.kind, facts]));
    for (const entry of pending) if (entry.active !== this.isActive(entry.kind)) this.pending.set(entry.kind, entry);
  }

  isActive(kind: AlarmKind): boolean {
    return this.active.has(kind);
  }

  /** The facts with which an active alarm was raised. */
  raisedWith(kind: AlarmKind): Facts | undefined {
    return this.active.get(kind);
  }

  /** Nothing speaks for a change, so one that was under way starts again. */
  keep(kind: AlarmKind): void {
    this.pending.delete(kind);
  }

  /** A sample speaks for the opposite of the present state. */
  change(kind: AlarmKind, facts: Facts, delay: Span): void {
    const { since, lasted } = this.pending.get(kind) ?? { since: facts.time, lasted: { samples: 0, ms: 0 } };
    const entry = { kind, active: !this.isActive(kind), since, facts, lasted, delay };
    lasted.samples++;
    if (hasLasted(lasted, delay)) this.complete(entry, facts.time);
    else this.pending.set(kind, entry);
  }

  /** The time from one sample to the next has passed. Call `settle` for the changes that the next sample contradicts. */
  advance(elapsedMs: number): void {
    if (this.pending.size) for (const { lasted } of this.pending.values()) lasted.ms += elapsedMs;
  }

  /**
   * A value holds until the next sample, since many sensors report only a change. So a change is complete if its delay
   * has passed in the time between samples, of which `waitedMs` have not been counted by `advance` yet.
   */
  settle(kind: AlarmKind, waitedMs = 0): void {
    const entry = this.pending.get(kind);
    if (!entry || entry.lasted.samples < entry.delay.samples || entry.lasted.ms + waitedMs <= entry.delay.ms) return;
    this.complete(entry, Math.max(entry.facts.time, entry.since + entry.delay.ms));
  }

  state(): Pending[] {
    return [...this.pending.values()].map((entry) => ({ ...entry, lasted: { ...entry.lasted } }));
  }

  private complete({ kind, active, since, facts }: Pending, time: number): void {
    this.pending.delete(kind);
    if (active) this.active.set(kind, facts);
    else this.active.delete(kind);
    this.report({ ...facts, kind, active, since: since - (active ? (facts.lastedMs ?? 0) : 0), time });
  }
}
