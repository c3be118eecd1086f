/** What each kind of message puts on a chart. */
import type { Message } from '../messages';
import { isRecord, parseNumber, readNumber, shorten } from '../values';
import type { Line, Role } from './types';

export interface Point extends Line {
  time: number;
  value: number | null;
}

const CPU = 'CPU %';
const INSTANCES = 'Instances';
const RATE = 'Messages/s';
export const OTHER = 'Value';

/** The points of one message at `time`. A message that holds no number is an error. */
export function pointsOf(msg: Message, time: number): Point[] {
  const points: Point[] = [];
  const add = (panel: string, name: string, role: Role, raw: unknown, at = time): void => {
    const value = raw === null ? null : parseNumber(raw);
    if (value !== undefined) points.push({ panel, name, role, value, time: at });
  };
  // A forecast is drawn at the time it is for, so that it can be held against what then happened.
  const addForecast = (panel: string, name: string, forecast: unknown): void => {
    if (forecast !== null && !isRecord(forecast)) return;
    const at = parseNumber(forecast?.timestamp) ?? time;
    const last = (edge: unknown): unknown => (Array.isArray(edge) ? edge.at(-1) : (edge ?? null));
    add(panel, name, 'forecast', forecast?.value ?? null, at);
    add(panel, `${name} lower`, 'lower', last(forecast?.lower), at);
    add(panel, `${name} upper`, 'upper', last(forecast?.upper), at);
  };
  const [fleet, decision, consumer, control] = [msg.fleet, msg.decision, msg.consumer, msg.control].map((part) =>
    isRecord(part) ? part : undefined,
  );

  if (fleet ?? decision) {
    add(CPU, 'CPU', 'signal', decision ? decision.cpu : readNumber(msg.payload));
    add(CPU, 'aged', 'smoothed', msg.smoothed);
    addForecast(CPU, 'forecast', msg.forecast);
    add(CPU, 'upper threshold', 'guide', decision?.upper);
    add(CPU, 'lower threshold', 'guide', decision?.lower);
    add(INSTANCES, 'ready', 'count', fleet?.ready);
    if (decision) add(INSTANCES, 'wanted', 'guide', msg.payload);
    add(INSTANCES, 'demand', 'signal', decision?.demand);
    if (decision?.capacity !== fleet?.ready) add(INSTANCES, 'capacity', 'count', decision?.capacity);
    addForecast(INSTANCES, 'demand forecast', decision?.outlook);
  } else if (consumer ?? control) {
    const panel = consumer ? RATE : 'Measured';
    add(
      panel,
      consumer ? 'rate' : 'measured',
      'signal',
      control ? control.measured : readNumber(msg.measured ?? msg.payload),
    );
    add(panel, 'setpoint', 'guide', msg.target ?? control?.setpoint ?? msg.setpoint);
    if (consumer) add('Prefetch', 'prefetch', 'count', consumer.prefetch);
    else add('Output', 'output', 'count', msg.payload);
  } else {
    const name = typeof msg.topic === 'string' && msg.topic ? shorten(msg.topic, 100) : 'payload';
    add(OTHER, name, 'signal', readNumber(msg.payload));
    add(OTHER, `${name} aged`, 'smoothed', msg.smoothed);
    addForecast(OTHER, `${name} forecast`, msg.forecast);
  }
  return points;
}
