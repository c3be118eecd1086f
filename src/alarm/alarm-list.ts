/**
 * The alarms that an operator sees, in the states of ISA-18.2, and their history.
 *
 *     unacknowledged  ── acknowledge ──▶  acknowledged  ── condition ends ──▶  gone
 *     unacknowledged  ── condition ends ──▶  cleared  ── acknowledge ──▶  gone
 *     any state  ── shelve ──▶  shelved  ── time is up ──▶  unacknowledged if the condition holds, or else gone
 */
import * as v from 'valibot';
import {
  ALARM_EVENTS,
  ALARM_KINDS,
  ALARM_STATES,
  type AlarmEvent,
  type AlarmKind,
  type AlarmRow,
  type AlarmSelection,
  type AlarmState,
} from '../messages/alarm';
import { finite } from '../schemas';
import type { Change } from './conditions';
import { durationText, operatorSentence, sentenceOf } from './sentences';

export const MAX_HISTORY = 1000;

/** `time` is the date, and `now` a monotonic clock. Both are in milliseconds. */
export interface Clock {
  time: number;
  now: number;
}

export type TopicEvent = AlarmEvent & { topic: string };

const eventSchema = v.object({
  topic: v.string(),
  event: v.picklist(ALARM_EVENTS),
  kind: v.picklist(ALARM_KINDS),
  since: finite,
  time: finite,
  text: v.string(),
  value: finite,
  limit: v.optional(finite),
  expected: v.optional(finite),
  reaches: v.optional(finite),
  until: v.optional(finite),
});

const alarmSchema = v.object({
  /** The latest `raised` event, even if it was not sent because the alarm was shelved. */
  raised: eventSchema,
  active: v.boolean(),
  acknowledged: v.boolean(),
  /** For a shelved alarm: the date at which it returns, and the `cleared` event that must be sent then. */
  until: v.optional(finite),
  pendingClear: v.optional(eventSchema),
  /** A `raised` event was sent, and no `cleared` event after it. */
  announced: v.boolean(),
});
type Alarm = v.InferOutput<typeof alarmSchema>;

export const listEntrySchema = v.union([alarmSchema, eventSchema]);
export type ListEntry = v.InferOutput<typeof listEntrySchema>;

export class AlarmList {
  private readonly byTopic = new Map<string, Map<AlarmKind, Alarm>>();
  /** When each shelved alarm returns, on the monotonic clock. */
  private readonly shelved = new Map<Alarm, number>();
  private readonly events: TopicEvent[] = [];
  private readonly counts = new Map<string, number>();
  private changes = 0;

  constructor(
    private readonly emit: (event: TopicEvent) => void,
    saved: ListEntry[],
    { time, now }: Clock,
  ) {
    for (const entry of saved) {
      if ('event' in entry) this.events.push(entry);
      else this.insert(entry);
      if ('raised' in entry && entry.until !== undefined) this.shelved.set(entry, now + entry.until - time);
    }
  }

  /** A counter that rises with each change of the list or the history. */
  get revision(): number {
    return this.changes;
  }

  apply(topic: string, change: Change): void {
    const { kind, active, time, value, limit, expected, reaches } = change;
    const known = this.byTopic.get(topic)?.get(kind);
    if (active === !!known?.active) return;
    const since = active || !known ? change.since : known.raised.since;
    const details = Object.entries({ limit, expected, reaches }).filter(([, detail]) => detail !== undefined);
    const text = sentenceOf(topic, change);
    const event = { topic, kind, since, time, text, value, ...Object.fromEntries(details) };
    this.changes++;
    if (active) this.raise(known, { event: 'raised', ...event });
    else if (known) this.clear(known, { event: 'cleared', ...event });
  }

  acknowledge(selection: AlarmSelection, { time }: Clock): void {
    for (const alarm of this.select(selection)) {
      if (alarm.acknowledged || this.shelved.has(alarm)) continue;
      alarm.acknowledged = true;
      if (!alarm.active) this.remove(alarm);
      this.announce(alarm, this.operatorEvent(alarm, 'acknowledged', 'was acknowledged', time));
    }
  }

  /** With 0 seconds, a shelved alarm returns at once. */
  shelve(selection: AlarmSelection, seconds: number, { time, now }: Clock): void {
    const alarms = this.select(selection);
    if (!alarms.length)
      throw new Error('There is no such alarm to shelve: msg.topic and msg.kind must name an alarm in the list');
    for (const alarm of alarms) {
      if (!seconds) {
        this.unshelve(alarm, time);
        continue;
      }
      const until = (alarm.until = time + 1000 * seconds);
      this.shelved.set(alarm, now + 1000 * seconds);
      const action = `was shelved for ${durationText(1000 * seconds)}`;
      this.announce(alarm, { ...this.operatorEvent(alarm, 'shelved', action, time), until });
    }
  }

  /** Returns the shelved alarms to the list when their time is up. */
  wait({ time, now }: Clock): void {
    for (const [alarm, due] of this.shelved) if (now >= due) this.unshelve(alarm, time);
  }

  /** Removes the alarms from the list. If a `raised` event was sent for an alarm, a `cleared` event is sent too. */
  forget(selection: AlarmSelection, { time }: Clock): void {
    for (const alarm of this.select(selection)) {
      this.remove(alarm);
      if (alarm.announced) this.announce(alarm, this.operatorEvent(alarm, 'cleared', 'was reset', time));
    }
  }

  /** How many such events there have been since the node started. */
  countOf(kind: AlarmKind, event: AlarmEvent['event']): number {
    return this.counts.get(`${kind} ${event}`) ?? 0;
  }

  has(topic: string): boolean {
    return this.byTopic.has(topic);
  }

  isActive(topic: string, kind: AlarmKind): boolean {
    return this.byTopic.get(topic)?.get(kind)?.active ?? false;
  }

  activeOf(topic: string): TopicEvent[] {
    return this.select({ topic }).flatMap(({ active, raised }) => (active ? [raised] : []));
  }

  /** The rows are sorted by state, with unacknowledged alarms first. Within a state, the newest alarm comes first. */
  rows(): AlarmRow[] {
    const rank = ({ state }: AlarmRow): number => ALARM_STATES.indexOf(state);
    return this.select({})
      .map(rowOf)
      .sort((a, b) => rank(a) - rank(b) || b.since - a.since);
  }

  /** The newest event comes first. */
  history(): TopicEvent[] {
    return [...this.events].reverse();
  }

  state(): ListEntry[] {
    return [...this.select({}).map((alarm) => ({ ...alarm })), ...this.events];
  }

  private raise(known: Alarm | undefined, raised: TopicEvent): void {
    const alarm = known ?? this.insert({ raised, active: true, acknowledged: false, announced: false });
    Object.assign(alarm, { raised, active: true, acknowledged: false });
    if (!this.shelved.has(alarm)) this.announce(alarm, raised);
  }

  private clear(alarm: Alarm, cleared: TopicEvent): void {
    alarm.active = false;
    if (this.shelved.has(alarm)) return void (alarm.pendingClear ??= cleared);
    if (alarm.acknowledged) this.remove(alarm);
    this.announce(alarm, cleared);
  }

  private unshelve(alarm: Alarm, time: number): void {
    if (!this.shelved.delete(alarm)) return;
    const { pendingClear } = alarm;
    Object.assign(alarm, { until: undefined, pendingClear: undefined, acknowledged: false });
    if (!alarm.active) this.remove(alarm);
    if (pendingClear && alarm.announced) this.announce(alarm, pendingClear);
    if (alarm.active) this.announce(alarm, { ...alarm.raised, time });
  }

  private operatorEvent({ raised }: Alarm, event: AlarmEvent['event'], action: string, time: number): TopicEvent {
    return { ...raised, event, time, text: operatorSentence(raised.topic, raised.kind, action) };
  }

  private announce(alarm: Alarm, event: TopicEvent): void {
    if (event.event === 'raised' || event.event === 'cleared') alarm.announced = event.event === 'raised';
    if (this.events.push(event) > MAX_HISTORY) this.events.shift();
    this.counts.set(`${event.kind} ${event.event}`, this.countOf(event.kind, event.event) + 1);
    this.changes++;
    this.emit(event);
  }

  private select({ topic, fields = [], kind }: AlarmSelection): Alarm[] {
    const topics =
      topic === undefined ? [...this.byTopic.values()] : [topic, ...fields].map((name) => this.byTopic.get(name));
    const alarms = topics.flatMap((kinds) => (kinds ? [...kinds.values()] : []));
    return kind ? alarms.filter(({ raised }) => raised.kind === kind) : alarms;
  }

  private insert(alarm: Alarm): Alarm {
    const { topic, kind } = alarm.raised;
    this.byTopic.set(topic, (this.byTopic.get(topic) ?? new Map<AlarmKind, Alarm>()).set(kind, alarm));
    return alarm;
  }

  private remove(alarm: Alarm): void {
    const { topic, kind } = alarm.raised;
    this.shelved.delete(alarm);
    this.byTopic.get(topic)?.delete(kind);
    if (!this.byTopic.get(topic)?.size) this.byTopic.delete(topic);
    this.changes++;
  }
}

function stateOf({ until, active, acknowledged }: Alarm): AlarmState {
  if (until !== undefined) return 'shelved';
  if (!active) return 'cleared';
  return acknowledged ? 'acknowledged' : 'unacknowledged';
}

function rowOf(alarm: Alarm): AlarmRow {
  const { topic, kind, since, value, text } = alarm.raised;
  const row = { topic, kind, state: stateOf(alarm), since, value, text };
  return alarm.until === undefined ? row : { ...row, until: alarm.until };
}
