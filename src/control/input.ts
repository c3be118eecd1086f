/** Reads what a message tells a controller. All of it is checked here, before any state changes. */
import { isCommand, isReset, type ConsumerState, type Message } from '../messages';
import { readName } from '../messages/readings';
import { describe, isMeasurement, isRecord, parseNumber, readNumber, reasonOf } from '../values';
import type { CallInterval } from './accepted/interval';
import type { Gains, TimeBase } from './law';

export interface Measurement {
  value: number;
  /** Present when it is a consumer's sample. */
  consumer?: Pick<ConsumerState, 'starved' | 'connected' | 'commanded' | 'limitedByKey'> & {
    prefetch?: number;
    inFlight?: number;
    latency?: number;
    calls?: CallInterval;
  };
}

/** What a tuner sends together with its gains. */
export interface GainsOrigin {
  timeBase: TimeBase;
  /** Seconds between the experiment's samples. */
  interval: number;
  /** The output that held the plant at the experiment's end. */
  output?: number;
}

export interface ControllerInput {
  /** It is empty for a consumer's sample, and where the topic is the name of a command. */
  topic: string;
  reset: boolean;
  setpoint?: number;
  gains?: Partial<Gains>;
  tuning?: GainsOrigin;
  /** False asks for manual mode, and true for the return from it. */
  enable?: boolean;
  manualOutput?: number;
  sensorTimeout?: number;
  /** Absent from a command. */
  measurement?: Measurement;
  /** Why the payload is not a measurement. It is present instead of `measurement`. */
  unreadable?: string;
  /** The id of the tuner that controls the plant. The tuner passes this reading on only so that the sensor is checked. */
  tuner?: string;
}

const MIN_TIMEOUT_SECONDS = 0.001;
export const GAIN_NAMES = ['kp', 'ki', 'kd'];
/** A command is a message property, or a topic with its value in the payload. The last three are from node-red-contrib-pid. */
const COMMANDS = ['setpoint', 'enable', 'disabled_op', 'max_interval'];
/** The other topics of node-red-contrib-pid. Their payloads are not measurements. */
const FOREIGN_TOPICS = ['prop_band', 't_integral', 't_derivative', 'smooth_factor', 'integral_default'];

/** It throws if the message is neither a command nor a measurement. */
export function readInput(msg: Message): ControllerInput {
  const input = readSensorInput(msg);
  if (input.unreadable) throw new Error(input.unreadable);
  return input;
}

/** Reads the input of a node that checks its sensor. A payload that is not a number counts as an invalid reading. */
export function readSensorInput(msg: Message): ControllerInput {
  if (msg.amqp !== undefined) {
    throw new Error(
      "this is a delivery: wire the consumer's second output (samples) here, and its first to your work and an ack " +
        'node. If its body is the measurement, delete msg.amqp on the way',
    );
  }
  const topic = msg.consumer === undefined ? readName(msg.topic, 'msg.topic') : '';
  if (FOREIGN_TOPICS.includes(topic)) throw new Error(`send msg.gains with kp, ki or kd: there is no setting ${topic}`);

  const read = <Value>(name: string, reader: (value: unknown, where: string) => Value): Value | undefined => {
    const inPayload = topic === name && (msg[name] === undefined || isMeasurement(msg.payload));
    if (inPayload) return reader(msg.payload, 'msg.payload');
    return msg[name] === undefined ? undefined : reader(msg[name], `msg.${name}`);
  };
  const byTopic = [...COMMANDS, ...GAIN_NAMES, 'gains'].includes(topic);
  const input: ControllerInput = {
    topic: byTopic ? '' : topic,
    reset: isReset(msg),
    setpoint: read('setpoint', readNumber),
    enable: read('enable', readSwitch),
    manualOutput: read('disabled_op', readNumber),
    sensorTimeout: read('max_interval', (value, where) => readNumber(value, where, MIN_TIMEOUT_SECONDS)),
    gains: GAIN_NAMES.includes(topic) ? { [topic]: readNumber(msg.payload) } : read('gains', readGains),
    tuning: readOrigin(msg.tuning),
  };
  const byProperty =
    isCommand(msg) || (COMMANDS.some((name) => msg[name] !== undefined) && !isMeasurement(msg.payload));
  if (byTopic || byProperty) return input;

  const notice = isRecord(msg.tuning) && typeof msg.tuning.tuner === 'string' ? msg.tuning : undefined;
  input.tuner = notice?.tuner as string | undefined;
  let value: number;
  try {
    value = readNumber(notice ? notice.measured : msg.payload);
  } catch (error) {
    input.unreadable = reasonOf(error);
    return input;
  }
  input.measurement = { value, consumer: readConsumer(msg.consumer, value) };
  return input;
}

/** Returns the reason why a higher prefetch would not raise this measurement, if there is such a reason. */
export function whyRateCannotRise({ value, consumer }: Measurement): string | undefined {
  if (consumer?.starved) return 'the queue is empty';
  return consumer && value === 0 ? 'nothing is getting through' : undefined;
}

function readSwitch(value: unknown, where: string): boolean {
  const word = typeof value === 'string' ? value.trim().toLowerCase() : value;
  if (word === true || word === 'true' || word === 'on') return true;
  if (word === false || word === 'false' || word === 'off') return false;
  if (isMeasurement(value)) return parseNumber(value) !== 0;
  throw new Error(`${where} must be 1 or true to enable, or 0 or false for manual mode, but is ${describe(value)}`);
}

function readGains(gains: unknown, where: string): Partial<Gains> {
  const given = isRecord(gains) ? GAIN_NAMES.filter((name) => gains[name] !== undefined) : [];
  if (!isRecord(gains) || given.length === 0) {
    throw new Error(`${where} must be an object with kp, ki or kd, but is ${describe(gains)}`);
  }
  return Object.fromEntries(given.map((name) => [name, readNumber(gains[name], `${where}.${name}`)]));
}

function readOrigin(tuning: unknown): GainsOrigin | undefined {
  if (!isRecord(tuning) || (tuning.timeBase !== 'seconds' && tuning.timeBase !== 'samples')) return undefined;
  const interval = readNumber(tuning.interval, 'msg.tuning.interval', 1e-6);
  return { timeBase: tuning.timeBase, interval, output: parseNumber(tuning.output) };
}

function readConsumer(consumer: unknown, rate: number): Measurement['consumer'] {
  if (!isRecord(consumer)) return undefined;
  const figure = (name: string, of = consumer): number | undefined =>
    of[name] == null ? undefined : readNumber(of[name], `msg.consumer.${name}`, 0);
  const [starved, seconds, results] = [consumer.starved === true, figure('seconds'), consumer.results];
  const state = {
    prefetch: figure('prefetch'),
    inFlight: figure('inFlight'),
    latency: figure('latency'),
    starved,
    connected: consumer.connected !== false,
    commanded: consumer.commanded !== false,
    limitedByKey: consumer.limitedByKey === true,
  };
  if (!isRecord(results) || !seconds) return state;

  const calls: CallInterval = {
    seconds,
    released: Math.round(rate * seconds),
    accepted: figure('accepted', results) ?? 0,
    refused: figure('refused', results) ?? 0,
    failed: (figure('failed', results) ?? 0) + (figure('parked', results) ?? 0),
    latency: (figure('acceptedLatency') ?? 0) / 1000,
    deviation: (figure('acceptedDeviation') ?? 0) / 1000,
    concurrency: figure('acceptedConcurrency') ?? 1,
    refusedConcurrency: figure('refusedConcurrency'),
    retryAfter: figure('retryAfter'),
    starved,
    down: consumer.down === true,
  };
  return { ...state, calls };
}
