/** What the `alarm` node sends, and how it reads an operator's command and a forecast. */
import { describe, isRecord, parseNumber } from '../values';
import type { Forecast } from './forecast';
import type { Message } from './message';
import { readName } from './readings';
import { isTime } from './time';

export const ALARM_KINDS = ['high', 'low', 'predicted', 'unusual', 'silent', 'stuck'] as const;
export type AlarmKind = (typeof ALARM_KINDS)[number];

export const ALARM_EVENTS = ['raised', 'cleared', 'acknowledged', 'shelved'] as const;

/** The states of ISA-18.2. `cleared` is its "returned to normal, unacknowledged". */
export const ALARM_STATES = ['unacknowledged', 'acknowledged', 'cleared', 'shelved'] as const;
export type AlarmState = (typeof ALARM_STATES)[number];

/** ISA-18.2 asks for a limit, so that a shelved alarm is not forgotten. */
const MAX_SHELVE_SECONDS = 30 * 86_400;

/** `msg.alarm`. */
export interface AlarmEvent {
  event: (typeof ALARM_EVENTS)[number];
  kind: AlarmKind;
  /** When the alarm's condition began. It is the same in all the events of one alarm. */
  since: number;
  /** When this event happened. For an event that a sample caused, it is the sample's time. */
  time: number;
  text: string;
  value: number;
  limit?: number;
  expected?: number;
  /** When a predicted alarm's limit is forecast to be reached. */
  reaches?: number;
  /** When a shelved alarm returns. */
  until?: number;
}

/** A row of the second output. */
export interface AlarmRow {
  topic: string;
  kind: AlarmKind;
  state: AlarmState;
  since: number;
  value: number;
  text: string;
  until?: number;
}

/** The node's answer to the editor. The lists may be cut short. */
export interface AlarmOverview {
  count: number;
  rows: AlarmRow[];
  /** The newest event comes first. */
  history: (AlarmEvent & { topic: string })[];
}

/** The alarms that a command applies to. An absent field matches all alarms. */
export interface AlarmSelection {
  topic?: string;
  /** If `topic` is a device, the topics of its fields. They are selected with it. */
  fields?: string[];
  kind?: AlarmKind;
}

/** The parts of `msg.forecast` that an alarm uses. They may come from `forecast`, `arima` or the user's own node. */
export interface ForecastInfo {
  path?: Forecast & { trustedSteps?: number };
  unusual?: boolean;
  score?: number;
  expected?: number;
  limit?: number;
  reaches?: number;
}

export interface Sample {
  time: number;
  value: number;
  forecast?: ForecastInfo;
  /** The topic of the whole message, if this sample is one of its fields. */
  device?: string;
}

export function readSelection({ topic, kind }: Message): AlarmSelection {
  const known = ALARM_KINDS.find((name) => name === kind);
  if (kind != null && !known) {
    throw new Error(`msg.kind must be one of ${ALARM_KINDS.join(', ')}, but is ${describe(kind)}`);
  }
  return { topic: topic == null ? undefined : readName(topic, 'msg.topic'), kind: known };
}

export function readShelveSeconds(raw: unknown): number {
  const seconds = parseNumber(raw);
  if (seconds !== undefined && seconds >= 0 && seconds <= MAX_SHELVE_SECONDS) return seconds;
  throw new Error(`msg.shelve must be from 0 to ${MAX_SHELVE_SECONDS} seconds (30 days), but is ${describe(raw)}`);
}

export function forecastInfoOf(forecast: Record<string, unknown>): ForecastInfo {
  const { values, lower, upper, interval, timestamp, unusual, reaches } = forecast;
  const hasPath = [values, lower, upper].every(Array.isArray) && typeof interval === 'number' && isTime(timestamp);
  return {
    path: hasPath ? (forecast as unknown as Forecast) : undefined,
    unusual: typeof unusual === 'boolean' ? unusual : undefined,
    score: parseNumber(forecast.score),
    expected: parseNumber(forecast.usual ?? forecast.expected),
    limit: parseNumber(forecast.limit),
    reaches: isTime(reaches) ? reaches : undefined,
  };
}

/** The sample for which the forecast was made. */
export function observedIn({ observed }: Record<string, unknown>): { value: number; time: number } | undefined {
  if (!isRecord(observed) || !isTime(observed.timestamp)) return undefined;
  const value = parseNumber(observed.value);
  return value === undefined ? undefined : { value, time: observed.timestamp };
}
