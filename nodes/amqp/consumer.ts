import { randomBytes } from 'node:crypto';
import { QueueConsumer, type Progress } from '../../src/amqp/consumer';
import type { Broker } from '../../src/amqp/broker';
import type { Consumer } from '../../src/amqp/types';
import { SimulatedConsumer, type SimulationOptions } from '../../src/lab/simulated-consumer';
import { isCommand, type Message } from '../../src/messages';
import { brief, isClock, readNumber } from '../../src/values';
import { defineNode, type Host } from '../kit/define';
import type { Options } from '../kit/settings';
import { anyAckNode } from './ack';
import { consumerSettings, MAX_PREFETCH } from './consumer-settings';

type ConsumerOptions = Omit<Options<typeof consumerSettings>, 'rateLimit'> & { rateLimit: number | null };

const SINGLE_ACTIVE = 'x-single-active-consumer';
/** Seconds in flight after which the status asks whether a delivery has been forgotten. */
const OVERDUE = 5;

export const consumer = defineNode({
  type: 'headroom-consumer',
  summary: 'Takes messages from a RabbitMQ queue, with a prefetch and a rate that can change while it runs.',
  input: 'prefetch, msg.rateLimit, start or stop',
  outputs: ['deliveries', 'samples'],
  labelledBy: 'queue',
  settings: consumerSettings,
  start(settings, host) {
    const options = { ...settings, rateLimit: settings.rateLimit ?? null };
    const { broker } = options;
    const source = 'simulation' in broker ? simulated(broker.simulation, options, host) : real(broker, options, host);
    const start = (): void => {
      host.status.waiting('starting');
      source.start();
    };
    if (options.autoStart) start();
    else host.status.idle('stopped: send start');

    return {
      input(msg) {
        if (msg.amqp !== undefined) {
          throw new Error(
            'this is a delivery: wire deliveries to an ack node, and samples through a controller to here',
          );
        }
        const { prefetch, rateLimit } = readOrder(msg);
        if (rateLimit !== undefined) source.setRateLimit(capped(rateLimit, options.rateLimit));
        if (prefetch !== undefined) source.setPrefetch(prefetch);
        if (msg.payload === 'start') start();
        if (msg.payload === 'stop') {
          source.stop();
          host.status.idle('stopped');
        }
        if (typeof msg.timestamp === 'number') source.answered(msg.timestamp);
      },
      close: () => source.close(),
    };
  },
});

/** What a message asks for. It is read whole before any of it is applied. */
function readOrder(msg: Message): { prefetch?: number; rateLimit?: number | null } {
  const { payload } = msg;
  const rateLimit = msg.rateLimit == null ? msg.rateLimit : readNumber(msg.rateLimit, 'msg.rateLimit', 0);
  const rateOnly = rateLimit !== undefined && (payload == null || payload === '' || isClock(payload));
  if (rateOnly || payload === 'start' || payload === 'stop' || isCommand(msg)) return { rateLimit };
  const prefetch = Math.round(readNumber(payload));
  if (prefetch >= 1 && prefetch <= MAX_PREFETCH) return { prefetch, rateLimit };
  throw new Error(`a prefetch must be from 1 to ${MAX_PREFETCH}, but is ${prefetch}; msg.rateLimit = 0 pauses`);
}

function capped(wanted: number | null, cap: number | null): number | null {
  return wanted === null ? cap : Math.min(wanted, cap ?? Infinity);
}

function simulated(simulation: SimulationOptions, options: ConsumerOptions, host: Host): Consumer {
  return new SimulatedConsumer(simulation, options, {
    sample(sample) {
      const text = `${brief(sample.payload)}/s at prefetch ${sample.consumer.prefetch}`;
      host.status.ok(text);
      host.send([null, sample]);
    },
    failed: (error) => host.report(error),
  });
}

function real(broker: Broker, options: ConsumerOptions, host: Host): Consumer {
  if (!options.queue) throw new Error('Queue is required');
  const { status } = host;
  const queueArguments = { ...(options.singleActive && { [SINGLE_ACTIVE]: true }), ...options.queueArguments };
  const ceiling = options.exclusive || queueArguments[SINGLE_ACTIVE] ? options.ceiling : undefined;
  const name = `Node-RED consumer ${host.name || host.id}`;
  const idPrefix = `${randomBytes(6).toString('hex')}-`;
  let released = 0;
  let rate = '';

  const progress = ({ prefetch, inFlight, backlog, paused, oldest }: Progress): void => {
    if (options.observe) status.ok(`${backlog} waiting`);
    else if (inFlight && !anyAckNode()) status.waiting(`${inFlight} unacked: add an ack node after the work`);
    else if (oldest >= Math.min(OVERDUE, options.ackTimeout / 2)) {
      status.waiting(`${inFlight} unacked, one for ${Math.round(oldest)} s: does every path reach an ack node?`);
    } else if (paused) status.waiting(`paused, ${backlog} waiting`);
    else status.ok(`${rate}${inFlight} of ${prefetch} in flight, ${backlog} waiting`);
  };
  return new QueueConsumer(
    broker,
    { ...options, name, queueArguments, ceiling },
    {
      progress,
      released(delivery) {
        // Node-RED would draw a random id for each, which at full rate takes a twentieth of the time.
        delivery._msgid = idPrefix + ++released;
        host.send(delivery);
      },
      refused: (error, delivery) => host.report(error, delivery),
      sample(sample) {
        rate = `${brief(sample.payload)}/s, `;
        host.send([null, options.observe ? { ...sample, payload: sample.consumer.backlog } : sample]);
      },
      lost(error, news) {
        if (news) host.warn(`reconnecting: ${error.message}`);
        rate = '';
        status.error(`reconnecting: ${error.message}`);
      },
    },
  );
}
