/** What each kind of message puts on a chart. */
import type { Message } from '../messages';
import { brief, isRecord, parseNumber, readNumber, shorten } from '../values';
import { Additions, numberOrGap } from './additions';
import { addFleet } from './fleet-points';
import { PANELS } from './panels';
import { isTime } from '../messages/time';

/** Of an array that was forecast, this many of the latest values are drawn. */
const MOST_PAST_VALUES = 10_000;

/** A loop is sampled at a steady interval, so a pause in its messages is an outage. A sensor may report when it likes. */
export function isFromLoop({ fleet, decision, consumer }: Message): boolean {
  return isRecord(fleet) || isRecord(decision) || isRecord(consumer);
}

/** A message that holds no number is an error. */
export function additionsOf(msg: Message, time: number): Additions {
  const additions = new Additions(time);
  if (isRecord(msg.fleet) || isRecord(msg.decision)) addFleet(additions, msg);
  else if (isRecord(msg.consumer) || isRecord(msg.control)) addControl(additions, msg);
  else addValue(additions, msg, topicOf(msg) ?? 'payload', msg.payload, 'msg.payload');
  return additions;
}

/** For the properties that the user has chosen, as pairs of path and value. A forecast goes with the only one. */
export function chosenAdditionsOf(msg: Message, time: number, properties: [string, unknown][]): Additions {
  const additions = new Additions(time);
  const present = properties.filter(([, value]) => value != null);
  if (!present.length) throw new Error(`the message has none of ${properties.map(([path]) => path).join(', ')}`);

  const context = properties.length === 1 && !isFromLoop(msg) ? msg : {};
  for (const [path, value] of present) {
    // The series of a forecast's topics must not run into each other.
    const topic = context.forecast === undefined ? undefined : topicOf(context);
    addValue(additions, context, topic ? `${topic} ${path}` : path, value, `msg.${path}`);
  }
  return additions;
}

function topicOf({ topic }: Message): string | undefined {
  return typeof topic === 'string' && topic ? shorten(topic, 100) : undefined;
}

function addControl(additions: Additions, msg: Message): void {
  const consumer = isRecord(msg.consumer) ? msg.consumer : undefined;
  const control = isRecord(msg.control) ? msg.control : undefined;
  const panel = consumer ? PANELS.rate : PANELS.measured;
  const measured = control ? control.measured : readNumber(msg.measured ?? msg.payload);

  additions.point(panel, consumer ? 'rate' : 'measured', 'signal', measured);
  additions.point(panel, 'setpoint', 'guide', msg.target ?? control?.setpoint ?? msg.setpoint);
  if (consumer) additions.point(PANELS.prefetch, 'prefetch', 'count', consumer.prefetch);
  else additions.point(PANELS.output, 'output', 'count', msg.payload);
}

function addValue(
  additions: Additions,
  { forecast, smoothed }: Message,
  name: string,
  raw: unknown,
  where: string,
): void {
  const panel = PANELS.value;
  if (Array.isArray(raw) && isRecord(forecast)) addPast(additions, name, raw, forecast);
  else {
    // What a forecasting node has taken is no inject node's timestamp, however large it is.
    const vouched = forecast === undefined ? undefined : parseNumber(raw);
    const value = raw === null ? null : (vouched ?? readNumber(raw, where));
    additions.point(panel, name, 'signal', value);
    if (value !== null && isRecord(forecast) && forecast.unusual === true) {
      additions.mark = { panel, time: additions.time, kind: 'unusual', text: `${name}: ${brief(value)} is unusual` };
    }
  }
  additions.point(panel, `${name} aged`, 'smoothed', smoothed);
  additions.forecast(panel, `${name} forecast`, forecast);
}

/** An array that was forecast at once: of `{ timestamp, value }`, or of numbers that lead up to the forecast. */
function addPast(additions: Additions, name: string, past: unknown[], forecast: Record<string, unknown>): void {
  const step = additions.stepOf(forecast);
  const horizon = Array.isArray(forecast.values) ? forecast.values.length : 1;
  const end = isTime(forecast.timestamp) ? forecast.timestamp - horizon * step : additions.time;

  const points = past
    .slice(-MOST_PAST_VALUES)
    .map((entry, index, { length }) =>
      isRecord(entry)
        ? { time: new Date(entry.timestamp as number).getTime(), value: numberOrGap(entry.value) }
        : { time: end - (length - 1 - index) * step, value: numberOrGap(entry) },
    )
    .filter(({ time }) => isTime(time))
    .sort((a, b) => a.time - b.time);

  const [times, values] = [points.map(({ time }) => time), points.map(({ value }) => value)];
  additions.wholeLines.push({ panel: PANELS.value, name, role: 'signal', times, values });
}
