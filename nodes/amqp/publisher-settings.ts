import { choice, config, flag, number, only, text, type Options } from '../kit/settings';
import { broker, rabbitOnly } from './broker';

/** AMQP holds a name in at most 255 bytes. */
const NAME_FORMAT = { pattern: '.{1,255}', name: 'at most 255 characters' };

/** Shared with the request node. */
export const routeSettings = {
  ...rabbitOnly({
    exchange: text({
      label: 'Exchange',
      help: 'The exchange must exist. If this is empty, the routing key is the name of a queue.',
      placeholder: 'none: straight to a queue',
      format: NAME_FORMAT,
    }),
  }),
  routingKey: text({
    label: 'Routing key',
    help: 'If this is empty, msg.topic is used. Without an exchange, the routing key is the name of a queue.',
    placeholder: 'msg.topic',
    format: NAME_FORMAT,
  }),
};

export const publisherSettings = {
  broker: config(broker, { label: 'Broker', help: 'Where to publish.', required: true }),
  destination: choice({
    label: 'Send',
    help: 'If no queue takes a message, it waits until one does. A broadcast or a reply does not wait. A broadcast needs RabbitMQ.',
    choices: {
      queue: 'To at least one queue',
      broadcast: 'As a broadcast, even if nobody listens',
      reply: 'As the reply to a request',
    },
    default: 'queue',
  }),
  ...only(
    { destination: ['queue', 'broadcast'] },
    {
      ...routeSettings,
      slashesToDots: flag({
        label: 'Slashes to dots',
        help: 'The MQTT topic site/7/temperature becomes the routing key site.7.temperature.',
      }),
    },
  ),
  ...rabbitOnly(
    {
      persistent: flag({
        label: 'Persistent',
        help: 'In a durable queue the message survives a restart of the broker.',
        default: true,
        advanced: true,
      }),
      outbox: flag({
        label: 'Outbox',
        help: 'A message that the broker does not confirm at once is kept on disk, so it survives a deploy or a restart.',
        default: true,
        advanced: true,
      }),
      outboxLimit: number({
        label: 'Outbox limit',
        help: 'The most disk space that the outbox takes. Further messages go to Catch.',
        unit: 'MB',
        default: 4096,
        min: 1,
        when: { outbox: [true] },
        advanced: true,
      }),
      buffer: number({
        label: 'Buffer',
        help: 'How many messages may wait in memory. Further messages go to the outbox. If Outbox is off, they go to Catch.',
        unit: 'messages',
        default: 100_000,
        integer: true,
        min: 1,
        max: 1_000_000,
        advanced: true,
      }),
      autoStart: flag({
        label: 'Connect on deploy',
        help: 'If this is off, the publisher connects when it has a message to send.',
        default: true,
        advanced: true,
      }),
    },
    { harmless: true },
  ),
};

export type PublisherSettings = Options<typeof publisherSettings>;
