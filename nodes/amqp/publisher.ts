import { outgoingOf } from '../../src/amqp/outgoing';
import { Publisher } from '../../src/amqp/publisher';
import { defineNode } from '../kit/define';
import { config, flag, number, text } from '../kit/settings';
import { broker } from './broker';

export const publisher = defineNode({
  type: 'headroom-publisher',
  summary: 'Publishes a message to RabbitMQ, and passes it on when the broker has confirmed it.',
  input: 'message',
  outputs: ['confirmed'],
  labelledBy: 'routingKey',
  settings: {
    broker: config(broker, { label: 'Broker', help: 'Where to publish.', required: true }),
    exchange: text({
      label: 'Exchange',
      help: 'It must exist. With none, the routing key is the name of a queue.',
      placeholder: 'none: straight to a queue',
    }),
    routingKey: text({ label: 'Routing key', help: 'If empty, msg.topic.', placeholder: 'msg.topic' }),
    persistent: flag({
      label: 'Persistent',
      help: 'In a durable queue the message survives a restart of the broker.',
      default: true,
      advanced: true,
    }),
    buffer: number({
      label: 'Buffer',
      help: 'The most that may wait for a slow or absent broker. Further ones go to Catch.',
      unit: 'messages',
      default: 100_000,
      integer: true,
      min: 1,
      max: 1_000_000,
      advanced: true,
    }),
  },
  start(options, host) {
    const { status } = host;
    if ('simulation' in options.broker) {
      status.idle('simulated: nothing is published');
      return { input: (msg, send) => send(msg) };
    }
    let outage = '';
    const live = (): string => `${client.confirmed} confirmed${client.waiting ? `, ${client.waiting} waiting` : ''}`;
    const changed = (): void => {
      if (client.blocked) status.waiting(() => `blocked by the broker: ${client.blocked}; ${client.waiting} waiting`);
      else if (client.connected) status.ok(live);
      else if (outage) status.error(() => `${client.waiting} waiting: ${outage}`);
      else status.waiting('connecting');
    };
    const client: Publisher = new Publisher(
      options.broker,
      { ...options, name: `Node-RED publisher ${host.name || host.id}` },
      {
        changed,
        lost(error, news) {
          if (news) host.warn(`reconnecting: ${error.message}`);
          outage = error.message;
          changed();
        },
      },
    );
    status.idle('connects on the first message');
    return {
      input: (msg, send) => client.publish(outgoingOf(msg, options)).then(() => send(msg)),
      close: () => client.close(),
    };
  },
});
