/** What each kind of message puts on a chart. */
import type { Message } from '../messages';
import { observedIn } from '../messages/alarm';
import { hasFields, readName, timeIn } from '../messages/readings';
import { stampOf } from '../messages/time';
import { isRecord, readNumber } from '../values';
import { Additions } from './additions';
import { addFleet } from './fleet-points';
import { PANELS } from './panels';
import { addFields, addPayload, addValue, placeOf } from './series-points';

/** A loop is sampled at a steady interval, so a pause in its messages is an outage. A sensor may report when it likes. */
export function isFromLoop({ fleet, decision, consumer }: Message): boolean {
  return isRecord(fleet) || isRecord(decision) || isRecord(consumer);
}

/** `stamp` is the time in `msg.timestamp`. A message that holds no number is an error. */
export function additionsOf(msg: Message, now: number, stamp = stampOf(msg)): Additions {
  const additions = new Additions(stamp ?? innerTimeOf(msg) ?? now);
  if (isRecord(msg.fleet) || isRecord(msg.decision)) addFleet(additions, msg);
  else if (isRecord(msg.consumer) || isRecord(msg.control)) addControl(additions, msg);
  else addPayload(additions, msg, now);
  return additions;
}

/** For the properties that the user has chosen, as pairs of path and value. A forecast goes with the only one. */
export function chosenAdditionsOf(
  msg: Message,
  now: number,
  properties: [string, unknown][],
  stamp = stampOf(msg),
): Additions {
  const additions = new Additions(stamp ?? innerTimeOf(msg) ?? now);
  const present = properties.filter(([, value]) => value !== undefined);
  if (!present.length) throw new Error(`the message has none of ${properties.map(([path]) => path).join(', ')}`);

  const context = properties.length === 1 && !isFromLoop(msg) ? msg : {};
  const topic = isFromLoop(msg) ? '' : readName(msg.topic, 'msg.topic');
  for (const [path, value] of present) {
    const where = `msg.${path}`;
    if (hasFields(value)) addFields(additions, { topic }, value, where, now);
    else addValue(additions, context, topic ? placeOf(topic, path) : placeOf(path), value, where, now);
  }
  return additions;
}

function innerTimeOf({ payload, forecast }: Message): number | undefined {
  const observed = isRecord(forecast) ? observedIn(forecast) : undefined;
  return observed?.time ?? (hasFields(payload) ? timeIn(payload) : undefined);
}

function addControl(additions: Additions, msg: Message): void {
  const consumer = isRecord(msg.consumer) ? msg.consumer : undefined;
  const control = isRecord(msg.control) ? msg.control : undefined;
  const measured = control ? control.measured : readNumber(msg.measured ?? msg.payload);
  const setpoint = msg.target ?? control?.setpoint ?? msg.setpoint;

  if (consumer) {
    additions.point(PANELS.rate, 'rate', 'signal', measured);
    additions.point(PANELS.rate, 'setpoint', 'guide', setpoint);
    return additions.point(PANELS.prefetch, 'prefetch', 'count', consumer.prefetch);
  }
  // A controller runs one loop for each topic.
  const topic = readName(msg.topic, 'msg.topic');
  const [input, output] = topic ? [placeOf(topic), placeOf(topic, 'output')] : [PANELS.measured, PANELS.output];
  const prefix = topic && `${topic} `;
  additions.point(input, `${prefix}measured`, 'signal', measured);
  additions.point(input, `${prefix}setpoint`, 'guide', setpoint);
  additions.point(output, `${prefix}output`, 'count', msg.payload);
}
