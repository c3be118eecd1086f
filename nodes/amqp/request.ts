import { LocalRequestLink } from '../../src/amqp/request/local-link';
import { RabbitRequestLink } from '../../src/amqp/request/rabbit-link';
import { Requester } from '../../src/amqp/request/requester';
import { defineNode } from '../kit/define';
import { choice, config, number } from '../kit/settings';
import { broker } from './broker';
import { routeSettings } from './publisher-settings';

export const request = defineNode({
  type: 'headroom-request',
  summary:
    'Sends the payload to an RPC server through a queue, and passes the message on with the reply as its payload.',
  input: 'request',
  outputs: ['reply'],
  labelledBy: 'routingKey',
  settings: {
    broker: config(broker, { label: 'Broker', help: 'Where the server listens.', required: true }),
    ...routeSettings,
    timeout: number({
      label: 'Timeout',
      help: 'A request that gets no reply in this time goes to Catch. If it is still in its queue, it expires.',
      unit: 's',
      default: 30,
      above: 0,
      max: 7 * 86_400,
    }),
    body: choice({
      label: 'Reply as',
      help: "How the reply's body becomes the payload.",
      choices: { auto: 'By its content type', json: 'JSON', text: 'Text', buffer: 'Buffer' },
      default: 'auto',
      advanced: true,
    }),
  },
  start(options, host) {
    const { status } = host;
    const { broker, exchange } = options;
    if ('simulation' in broker) throw new Error('Choose another Broker: a simulated one has no server');
    const name = `Node-RED request ${host.name || host.id}`;
    let [answered, failed] = [0, 0];
    const counts = (): string =>
      `${answered} answered, ${failed ? `${failed} failed, ` : ''}${client.inFlight} in flight`;
    const show = (): void => {
      if (client.fault) status.error(client.fault);
      else if (client.connected) status.ok(counts);
      else status.waiting('connecting');
    };
    const client: Requester = new Requester(
      (listener) =>
        'local' in broker
          ? new LocalRequestLink(broker.local, listener)
          : new RabbitRequestLink(broker, { name, exchange }, listener),
      options,
      { changed: show, lost: (reason) => host.warn(`reconnecting: ${reason}`) },
    );
    show();
    host.metrics(() => [
      { name: 'request_connected', help: '1 while connected to the broker.', value: Number(client.connected) },
      { name: 'request_answered_total', help: 'Requests that got their reply.', value: answered },
      { name: 'request_failed_total', help: 'Requests that went to Catch.', value: failed },
      { name: 'request_in_flight', help: 'Requests that await their reply.', value: client.inFlight },
    ]);

    return {
      async input(msg, send) {
        const reply = await client.request(msg).catch((error: unknown) => {
          failed++;
          throw error;
        });
        answered++;
        show();
        msg.payload = reply.payload;
        msg.reply = reply.properties;
        send(msg);
      },
      close: () => client.close(),
    };
  },
});
