/** The limits that apply to each topic. */
import { describe, isRecord, parseNumber, shorten } from '../values';
import type { Sensitivity } from './detector';

/** Durations are in seconds. An absent deadband, delay or `silentAfter` is learned from the sensor. */
export interface Limits {
  high?: number;
  low?: number;
  deadband?: number;
  delay?: number;
  silentAfter?: number;
  /** Which of the other alarms are on. */
  predicted: boolean;
  unusual: boolean;
  silent: boolean;
  stuck: boolean;
  sensitivity: Sensitivity;
}

const MINIMA = new Map(Object.entries({ high: -Infinity, low: -Infinity, deadband: 0, delay: 0, silentAfter: 0.001 }));
const SWITCHES = ['predicted', 'unusual', 'silent', 'stuck'];

/**
 * Checks `byTopic`, whose keys are topics or MQTT patterns, and gives a function that finds a topic's limits. A topic's
 * own entry comes before the patterns, and those are tried in order. What an entry leaves out comes from `common`.
 */
export function limitsByTopic(common: Limits, byTopic: Record<string, unknown>): (topic: string) => Limits {
  const entries = new Map(Object.entries(byTopic).map(([key, own]) => [key, readEntry(key, own, common)]));
  const patterns = [...entries.keys()].filter((key) => /[+#]/.test(key));
  return (topic) => {
    const key = entries.has(topic) ? topic : patterns.find((pattern) => matches(pattern, topic));
    return key === undefined ? common : entries.get(key)!;
  };
}

function readEntry(key: string, own: unknown, common: Limits): Limits {
  const where = `Limits by topic: "${shorten(key, 40)}"`;
  if (!isRecord(own)) throw new Error(`${where} must be an object such as {"high": 30}, but is ${describe(own)}`);
  const limits = { ...common };
  for (const [name, raw] of Object.entries(own)) Object.assign(limits, { [name]: readField(name, raw, where) });
  const { low = -Infinity, high = Infinity } = limits;
  if (low >= high) throw new Error(`${where}: low (${low}) must be below high (${high})`);
  return limits;
}

function readField(name: string, raw: unknown, where: string): number | boolean | undefined {
  if (SWITCHES.includes(name)) {
    if (typeof raw === 'boolean') return raw;
    throw new Error(`${where}: ${name} must be true or false, but is ${describe(raw)}`);
  }
  const min = MINIMA.get(name);
  if (min === undefined) {
    throw new Error(`${where} may have ${[...MINIMA.keys(), ...SWITCHES].join(', ')}, but has ${describe(name)}`);
  }
  if (raw === null) return undefined;
  const value = parseNumber(raw);
  if (value === undefined) throw new Error(`${where}: ${name} must be a number, but is ${describe(raw)}`);
  if (value < min) throw new Error(`${where}: ${name} must be at least ${min}, but is ${value}`);
  return value;
}

/** `+` stands for one level of the topic, and `#` for all the levels that remain. */
function matches(pattern: string, topic: string): boolean {
  const [wanted, levels] = [pattern.split('/'), topic.split('/')];
  const isOpen = wanted.at(-1) === '#';
  if (isOpen) wanted.pop();
  const fits = isOpen ? levels.length >= wanted.length : levels.length === wanted.length;
  return fits && wanted.every((level, at) => level === '+' || level === levels[at]);
}
