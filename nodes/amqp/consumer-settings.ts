import { MAX_WINDOW } from '../../src/work/window';
import { storeSetting } from '../kit/common';
import { choice, config, flag, list, number, object, only, text, type Options } from '../kit/settings';
import { broker, rabbitOnly } from './broker';

export const MAX_PREFETCH = MAX_WINDOW;

const taking = only(
  { observe: [false] },
  {
    prefetch: number({
      label: 'Prefetch',
      help: 'The maximum number of deliveries in the flow at once. An input message can change it.',
      unit: 'messages',
      default: 1,
      integer: true,
      min: 1,
      max: MAX_PREFETCH,
    }),
    rateLimit: number({
      label: 'Rate limit',
      help: 'The maximum number of deliveries in any second. msg.rateLimit cannot raise it. With Limit by, it applies to each value.',
      unit: 'messages/s',
      placeholder: 'none',
      above: 0,
      max: 1_000_000,
    }),
    orderBy: text({
      label: 'Order by',
      help: 'A message property. Deliveries with the same value are worked on one at a time, in order, also when one is retried.',
      placeholder: 'none; for example, topic',
    }),
    limitBy: text({
      label: 'Limit by',
      help: 'A message property. Each value has its own rate limit, its own pause after a refusal, and its own breaker.',
      placeholder: 'none; for example, payload.tenant',
      advanced: true,
    }),
    uniqueBy: text({
      label: 'Unique by',
      help: 'A message property. If an earlier message had the same value and is done or still in the flow, the new message is acked and does not enter the flow.',
      placeholder: 'none; for example, payload.id',
      advanced: true,
    }),
    uniqueFor: number({
      label: 'Unique for',
      help: 'How long Unique by remembers a value after its ack. It remembers a million values at most.',
      unit: 's',
      default: 86_400,
      above: 0,
      advanced: true,
    }),
    store: {
      ...storeSetting,
      help: 'The name of a context store in settings.js. If you enter one, Unique by keeps its values there and not in the headroom folder.',
    },
    ack: choice({
      label: 'Ack',
      help: 'If messages are acked on receipt, a message is lost when its work fails, and the prefetch does not limit the work in progress.',
      choices: { manual: 'By an ack node, after the work', receipt: 'On receipt' },
      default: 'manual',
      advanced: true,
    }),
    ackTimeout: number({
      label: 'Ack timeout',
      help: 'A delivery that has reached no ack node after this time is reported to Catch and retried.',
      unit: 's',
      default: 300,
      above: 0,
      when: { ack: ['manual'] },
      advanced: true,
    }),
    attempts: number({
      label: 'Attempts',
      help: 'A message that has failed this many times is parked, unless the ack node has its own Attempts.',
      default: 12,
      integer: true,
      min: 1,
      advanced: true,
    }),
    body: choice({
      label: 'Payload',
      help: 'The form in which the body enters the flow. A body that cannot be converted is reported to Catch, retried, and finally parked.',
      choices: { auto: 'By its content type', text: 'Text', json: 'Parsed JSON', buffer: 'A buffer' },
      default: 'auto',
      advanced: true,
    }),
    ceiling: number({
      label: 'Ceiling',
      help: 'How many further messages the consumer reads to find other work, with Order by or Limit by, or during an outage.',
      unit: 'messages',
      default: 1000,
      integer: true,
      min: 1,
      max: MAX_PREFETCH,
      advanced: true,
    }),
    ...rabbitOnly({
      parkCopy: flag({
        label: 'Keep parked copies',
        help: 'Turn this off only if the queue has a dead-letter exchange. A message that would be parked then goes to that exchange.',
        default: true,
        advanced: true,
      }),
      exclusive: flag({ label: 'Exclusive', help: 'Be the only consumer of a classic queue.', advanced: true }),
      singleActive: flag({
        label: 'Single active',
        help: 'Declare a missing queue with a single active consumer. An existing queue of this kind is recognised without this setting.',
        advanced: true,
      }),
      streamStart: choice({
        label: 'Stream start',
        help: 'The place in a stream at which the consumer begins. After that, it continues where it stopped, until you change this setting.',
        choices: { next: 'The next message', first: 'The first message', time: 'A time' },
        default: 'next',
        advanced: true,
      }),
      streamTime: text({
        label: 'Stream time',
        help: "A time without a zone is in Node-RED's time zone. RabbitMQ starts at the batch of messages that holds this time.",
        placeholder: '2026-03-01T08:00Z',
        format: {
          pattern: String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?`,
          name: 'a date and time like 2026-03-01T08:00Z',
        },
        required: true,
        when: { streamStart: ['time'] },
        advanced: true,
      }),
    }),
  },
);

const topology = rabbitOnly({
  queueArguments: object({
    label: 'Queue arguments',
    help: 'The consumer declares a missing queue with these arguments.',
    placeholder: '{"x-queue-type": "quorum"}',
    advanced: true,
  }),
  exchange: text({
    label: 'Bind to exchange',
    help: 'The consumer binds the queue to this exchange.',
    placeholder: 'none',
    advanced: true,
  }),
  exchangeType: choice({
    label: 'Exchange type',
    help: 'The consumer declares a missing exchange with this type.',
    choices: { topic: 'Topic', direct: 'Direct', fanout: 'Fanout', headers: 'Headers' },
    default: 'topic',
    advanced: true,
  }),
  bindingKeys: list({
    label: 'Binding keys',
    help: 'Routing keys or patterns, separated by commas.',
    default: '#',
    advanced: true,
  }),
  bindingArguments: object({
    label: 'Binding arguments',
    help: 'The header values that a message must have, if the exchange is a headers exchange.',
    placeholder: '{"x-match": "all", "region": "eu"}',
    advanced: true,
  }),
});

export const consumerSettings = {
  broker: config(broker, { label: 'Broker', help: 'RabbitMQ, this machine, or a simulated broker.', required: true }),
  queue: text({
    label: 'Queue',
    help: 'An existing queue is used as it is, and a missing queue is declared durable. Leave this empty and set Bind to exchange to get a temporary queue.',
  }),
  observe: flag({ label: 'Only observe', help: 'Sample the backlog, and take no message.', advanced: true }),
  ...taking,
  interval: number({
    label: 'Sample every',
    help: 'The time between samples.',
    unit: 's',
    default: 5,
    min: 0.01,
    advanced: true,
  }),
  autoStart: flag({
    label: 'Start on deploy',
    help: 'If this is off, the node makes no connection until it receives the payload `start`.',
    default: true,
  }),
  ...topology,
};

export type ConsumerSettings = Options<typeof consumerSettings>;
