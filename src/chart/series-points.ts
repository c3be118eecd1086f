/** What a sensor's value, its forecast and its alarms put on a chart. Each series has a panel of its own. */
import type { Message } from '../messages';
import { ALARM_EVENTS, ALARM_KINDS, observedIn } from '../messages/alarm';
import { fieldsOf, fieldTopic, hasFields, isGap, readingsOf, readName, readValue, timeIn } from '../messages/readings';
import { continueAll, isTime, parseTime, stampOf } from '../messages/time';
import { brief, isRecord, parseNumber, shorten } from '../values';
import { Additions, numberOrGap } from './additions';
import type { Place } from './types';

/** Of an array that was forecast, this many of the latest values are drawn. */
const MAX_PAST_VALUES = 10_000;
const MAX_ALARM_TEXT_LENGTH = 300;

/** The series of messages without a topic. */
const UNNAMED = 'payload';

/** The panel of a topic, or a further panel for a `part` of it that has another unit. */
export function placeOf(topic: string, part?: string): Required<Place> {
  return { topic: topic || UNNAMED, panel: [topic, part].filter(Boolean).join(' ') || UNNAMED };
}

/** A payload, which may be a number, a gap, true or false, an object of numbers, or an array that was forecast. */
export function addPayload(additions: Additions, msg: Message, now: number): void {
  const { payload, forecast } = msg;
  const topic = readName(msg.topic, 'msg.topic');
  // The forecast node may have read another property than the payload.
  const raw = (isRecord(forecast) ? observedIn(forecast)?.value : undefined) ?? payload;
  if (hasFields(raw)) return addFields(additions, msg, raw, 'msg.payload', now);
  // A device that is away has none of its fields.
  if (raw === null || isGap(raw)) additions.absentTopic = topic;
  // A relay keeps the topic of the temperature that it controls.
  addValue(additions, msg, placeOf(topic, typeof raw === 'boolean' ? 'on/off' : undefined), raw, 'msg.payload', now);
}

export function addFields(
  additions: Additions,
  msg: Message,
  object: Record<string, unknown>,
  where: string,
  now: number,
): void {
  const add = (topic: string, value: number | null): void => additions.point(placeOf(topic), topic, 'signal', value);
  for (const { topic, value } of readingsOf(msg, object, where, now)) add(topic, value);
  for (const { path, value } of fieldsOf(object, where)) {
    if (Number.isNaN(value)) add(fieldTopic(readName(msg.topic, 'msg.topic'), path), null);
  }
}

export function addValue(
  additions: Additions,
  { forecast, smoothed }: Message,
  place: Place,
  raw: unknown,
  where: string,
  now: number,
): void {
  const name = place.panel;
  if (typeof raw === 'boolean') return additions.point(place, name, 'count', Number(raw));
  if (Array.isArray(raw) && isRecord(forecast)) addPast(additions, place, raw, forecast);
  else {
    const value = raw === null || isGap(raw) ? null : readValue(raw, where, now);
    additions.point(place, name, 'signal', value);
    if (value !== null && isRecord(forecast) && forecast.unusual === true) {
      const text = `${name}: ${brief(value)} is unusual`;
      additions.mark = { ...place, time: additions.time, kind: 'unusual', text };
    }
  }
  additions.point(place, `${name} aged`, 'smoothed', smoothed);
  additions.forecast(place, `${name} forecast`, forecast);
}

/** An array that was forecast at once: of `{ timestamp, value }`, or of numbers that lead up to the forecast. */
function addPast(additions: Additions, place: Place, past: unknown[], forecast: Record<string, unknown>): void {
  const step = additions.stepOf(forecast);
  const horizon = Array.isArray(forecast.values) ? forecast.values.length : 1;
  const end = isTime(forecast.timestamp) ? forecast.timestamp - horizon * step : additions.time;

  const entries = past.slice(-MAX_PAST_VALUES);
  const stamps = Float64Array.from(entries, (entry) =>
    isRecord(entry) ? (parseTime(entry.timestamp) ?? timeIn(entry) ?? NaN) : NaN,
  );
  continueAll(stamps);

  const points = entries
    .map((entry, index, { length }) =>
      isRecord(entry)
        ? { time: stamps[index], value: numberOrGap(entry.value) }
        : { time: end - (length - 1 - index) * step, value: numberOrGap(entry) },
    )
    .filter(({ time }) => isTime(time))
    .sort((a, b) => a.time - b.time);

  const [times, values] = [points.map(({ time }) => time), points.map(({ value }) => value)];
  additions.wholeLines.push({ ...place, name: place.panel, role: 'signal', times, values });
}

/** Whether the message is an event of an alarm node. Its payload then repeats a sample or a command, or is text. */
export function isAlarmEvent({ alarm }: Message): boolean {
  return isRecord(alarm) && ALARM_EVENTS.some((event) => event === alarm.event) && isTime(alarm.since);
}

/** An alarm is one mark, from when its condition began until it cleared. An operator's actions add nothing. */
export function alarmAdditionsOf(msg: Message, stamp = stampOf(msg)): Additions | undefined {
  const { event, kind, since, time, text, value } = msg.alarm as Record<string, unknown> & { since: number };
  const alarm = ALARM_KINDS.find((known) => known === kind);
  if (!alarm || (event !== 'raised' && event !== 'cleared')) return undefined;

  // An event's own time can be the present, while the samples are those of a replay.
  const additions = new Additions(stamp ?? since);
  const topic = readName(msg.topic, 'msg.topic');
  if (alarm === 'silent' && event === 'raised') additions.absentTopic = topic;
  additions.mark = {
    ...placeOf(topic),
    kind: 'alarm',
    alarm,
    time: since,
    until: event === 'cleared' ? (isTime(time) ? time : additions.time) : undefined,
    text: typeof text === 'string' ? shorten(text, MAX_ALARM_TEXT_LENGTH) : alarm,
    value: parseNumber(value),
  };
  return additions;
}
