/** The messages that steer a consumer, real or simulated. */
import type { Consumer } from '../../src/amqp/types';
import { isCommand, type Message } from '../../src/messages';
import { isClock, readNumber } from '../../src/values';
import type { Host } from '../kit/define';
import { MAX_PREFETCH, type ConsumerSettings } from './consumer-settings';

const COMMANDS = ['start', 'stop', 'unpark'] as const;

export interface ConsumerInput {
  command?: (typeof COMMANDS)[number];
  prefetch?: number;
  rateLimit?: number | null;
  /** Seconds. */
  nextSample?: number;
}

/** What a message asks for. It is read whole before any of it is applied. */
export function readInput(msg: Message): ConsumerInput {
  if (msg.amqp !== undefined) {
    throw new Error('wire deliveries to an ack node, and samples through a controller to here: this is a delivery');
  }
  const { payload } = msg;
  const rateLimit = msg.rateLimit == null ? msg.rateLimit : readNumber(msg.rateLimit, 'msg.rateLimit', 0);
  const nextSample = msg.nextSample == null ? undefined : readNumber(msg.nextSample, 'msg.nextSample', 0);
  const command = COMMANDS.find((name) => name === payload);

  const rateOnly = rateLimit !== undefined && (payload == null || payload === '' || isClock(payload));
  if (command || rateOnly || isCommand(msg)) return { command, rateLimit, nextSample };

  const prefetch = Math.round(readNumber(payload));
  if (prefetch >= 1 && prefetch <= MAX_PREFETCH) return { prefetch, rateLimit, nextSample };
  throw new Error(`a prefetch must be from 1 to ${MAX_PREFETCH}, but is ${prefetch}; msg.rateLimit = 0 pauses`);
}

export function applyInput(input: ConsumerInput, consumer: Consumer, { status }: Host): void {
  const { command, prefetch, rateLimit } = input;
  if (rateLimit !== undefined) consumer.setRateLimit(rateLimit);
  if (prefetch !== undefined) consumer.setPrefetch(prefetch);
  if (command === 'start') {
    status.waiting('starting');
    consumer.start();
  } else if (command === 'stop') {
    consumer.stop();
    status.idle('stopped');
  }
}

/** Starts a consumer that is to start on deploy. */
export function begin(consumer: Consumer, settings: ConsumerSettings, host: Host): void {
  if (settings.autoStart) applyInput({ command: 'start' }, consumer, host);
  else host.status.idle('stopped: send start');
}
