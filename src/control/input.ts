/** Reads what a message tells a controller. All of it is checked here, before any state changes. */
import { isCommand, isReset, type Message } from '../messages';
import { describe, isMeasurement, isRecord, readNumber } from '../values';
import type { Gains } from './law';

export interface Reading {
  measured: number;
  /** Present when the measurement is a consumer's sample. */
  consumer?: { prefetch?: number; inFlight?: number; latency?: number; starved: boolean };
}

export interface Input {
  reset: boolean;
  setpoint?: number;
  gains?: Partial<Gains>;
  /** Absent from a command. */
  reading?: Reading;
}

export function readInput(msg: Message): Input {
  if (msg.amqp !== undefined) {
    throw new Error(
      "this is a delivery: wire the consumer's second output (samples) here, and its first to your work and an ack " +
        'node. If its body is the measurement, delete msg.amqp on the way',
    );
  }
  const input: Input = { reset: isReset(msg) };
  if (msg.gains !== undefined) input.gains = readGains(msg.gains);
  if (msg.setpoint !== undefined) input.setpoint = readNumber(msg.setpoint, 'msg.setpoint');
  if (msg.topic === 'setpoint' && msg.consumer === undefined) {
    if (input.setpoint === undefined || isMeasurement(msg.payload)) input.setpoint = readNumber(msg.payload);
  } else if (!isCommand(msg)) {
    input.reading = { measured: readNumber(msg.payload), consumer: readConsumer(msg.consumer) };
  }
  return input;
}

/** Why a higher prefetch would not raise this reading, if it would not. */
export function obstacle({ measured, consumer }: Reading): string | undefined {
  if (consumer?.starved) return 'the queue ran dry';
  return consumer && measured === 0 ? 'nothing is getting through' : undefined;
}

function readGains(gains: unknown): Partial<Gains> {
  const given = isRecord(gains) ? ['kp', 'ki', 'kd'].filter((name) => gains[name] !== undefined) : [];
  if (!isRecord(gains) || given.length === 0) {
    throw new Error(`msg.gains must be an object with kp, ki or kd, but is ${describe(gains)}`);
  }
  return Object.fromEntries(given.map((name) => [name, readNumber(gains[name], `msg.gains.${name}`)]));
}

function readConsumer(consumer: unknown): Reading['consumer'] {
  if (!isRecord(consumer)) return undefined;
  const figure = (name: string, least: number): number | undefined =>
    consumer[name] == null ? undefined : readNumber(consumer[name], `msg.consumer.${name}`, least);
  return {
    prefetch: figure('prefetch', 0),
    inFlight: figure('inFlight', 0),
    latency: figure('latency', 0),
    starved: consumer.starved === true,
  };
}
