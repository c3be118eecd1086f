import { choice, config, flag, list, number, object, only, text } from '../kit/settings';
import { broker } from './broker';

/** AMQP gives the prefetch count 16 bits. */
export const MAX_PREFETCH = 65_535;

const taking = only(
  { observe: [false] },
  {
    prefetch: number({
      label: 'Prefetch',
      help: 'The most deliveries in the flow at once, until a message changes it.',
      unit: 'messages',
      default: 1,
      integer: true,
      min: 1,
      max: MAX_PREFETCH,
    }),
    rateLimit: number({
      label: 'Rate limit',
      help: 'No second ever holds more deliveries than this, whatever msg.rateLimit asks for.',
      unit: 'messages/s',
      placeholder: 'none',
      above: 0,
      max: 1_000_000,
    }),
    ack: choice({
      label: 'Ack',
      help: 'On receipt, a message is lost if its work fails, and the prefetch does not limit the work in progress.',
      choices: { manual: 'By an ack node, after the work', receipt: 'On receipt' },
      default: 'manual',
    }),
    ackTimeout: number({
      label: 'Ack timeout',
      help: 'A delivery that is unsettled for this long is requeued and reported to Catch.',
      unit: 's',
      default: 300,
      above: 0,
      when: { ack: ['manual'] },
      advanced: true,
    }),
    body: choice({
      label: 'Payload',
      help: 'What the body becomes. One that cannot is rejected and reported to Catch.',
      choices: { auto: 'By its content type', text: 'Text', json: 'Parsed JSON', buffer: 'A buffer' },
      default: 'auto',
      advanced: true,
    }),
    exclusive: flag({ label: 'Exclusive', help: 'Be the only consumer of the queue.', advanced: true }),
    singleActive: flag({
      label: 'Single active',
      help: 'The queue has a single active consumer. A missing queue is declared so.',
      advanced: true,
    }),
    ceiling: number({
      label: 'Ceiling',
      help: 'For an exclusive or single active consumer: how many messages it holds, and so its highest prefetch.',
      unit: 'messages',
      default: 1000,
      integer: true,
      min: 1,
      max: MAX_PREFETCH,
      advanced: true,
    }),
  },
);

const topology = {
  queueArguments: object({
    label: 'Queue arguments',
    help: 'For a queue that has to be declared.',
    placeholder: '{"x-queue-type": "quorum"}',
    advanced: true,
  }),
  exchange: text({ label: 'Bind to exchange', help: 'The queue is bound to it.', placeholder: 'none', advanced: true }),
  exchangeType: choice({
    label: 'Exchange type',
    help: 'For an exchange that has to be declared.',
    choices: { topic: 'Topic', direct: 'Direct', fanout: 'Fanout', headers: 'Headers' },
    default: 'topic',
    advanced: true,
  }),
  bindingKeys: list({
    label: 'Binding keys',
    help: 'Routing keys or patterns, apart by commas.',
    default: '#',
    advanced: true,
  }),
  bindingArguments: object({
    label: 'Binding arguments',
    help: 'What a headers exchange matches.',
    placeholder: '{"x-match": "all", "region": "eu"}',
    advanced: true,
  }),
};

export const consumerSettings = {
  broker: config(broker, { label: 'Broker', help: 'A real or simulated broker.', required: true }),
  queue: text({ label: 'Queue', help: 'An existing queue is used as it is; a missing one is declared durable.' }),
  observe: flag({ label: 'Only observe', help: 'Sample the backlog, and take no message.' }),
  ...taking,
  interval: number({ label: 'Sample every', help: 'The time between samples.', unit: 's', default: 5, min: 0.01 }),
  autoStart: flag({
    label: 'Start on deploy',
    help: 'When off, the node makes no connection until it receives the payload start.',
    default: true,
  }),
  ...topology,
};
