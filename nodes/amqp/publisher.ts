import { Publisher } from '../../src/amqp/publisher/publisher';
import { Segments } from '../../src/amqp/publisher/segments';
import type { Metric } from '../../src/runtime/metrics';
import { reasonOf } from '../../src/values';
import { defineNode, type Host } from '../kit/define';
import type { Status } from '../kit/status';
import { publisherSettings } from './publisher-settings';

const OUTBOX = '.outbox';

export const publisher = defineNode({
  type: 'headroom-publisher',
  summary: 'Publishes a message to RabbitMQ, through any outage, and passes it on when the broker has confirmed it.',
  input: 'message',
  outputs: ['confirmed'],
  labelledBy: 'routingKey',
  settings: publisherSettings,
  async start(options, host) {
    const { broker } = options;
    if ('simulation' in broker) {
      host.status.idle('simulated: nothing is published');
      return { input: (msg, send) => send(msg) };
    }

    const segments = await openOutbox(host, options.outbox);
    const disk = segments && { segments, limitBytes: options.outboxLimit * 2 ** 20 };
    const client: Publisher = new Publisher(
      broker,
      { ...options, disk, name: `Node-RED publisher ${host.name || host.id}` },
      {
        confirmed: (msg) => host.send(msg),
        failed: (reason, msg) => host.report(reason, msg),
        changed: () => show(),
        warn: (text) => host.warn(text),
      },
    );
    const show = statusOf(client, host.status);
    show();
    host.metrics(() => metricsOf(client));

    return {
      input: (msg) => client.publish(msg),
      async close(removed) {
        const kept = await client.close();
        const folder = host.store.pathOf(host.id, OUTBOX);
        if (kept && removed) host.warn(`Bring this node back to send the ${kept} messages that stay in ${folder}`);
        else if (kept) host.log(`${kept} messages wait in the outbox`);
      },
    };
  },
});

/** An outbox that has been turned off stays in use until a start finds it empty. */
async function openOutbox(host: Host, wanted: boolean): Promise<Segments | undefined> {
  const { store, id, red, status } = host;
  try {
    if (red.settings.readOnly) throw new Error('readOnly is set in settings.js');
    if (wanted) await store.prepare();
    const segments = await Segments.open(store.pathOf(id, OUTBOX));
    return wanted || segments.end > segments.sent ? segments : undefined;
  } catch (error) {
    if (!wanted) return undefined;
    host.warn(`Make ${store.folder} writable, or waiting messages are lost at a restart: ${reasonOf(error)}`);
    status.caution('state in memory only');
    return undefined;
  }
}

/** The returned function runs for every message, so its texts are made only when they are shown. */
function statusOf(client: Publisher, status: Status): () => void {
  const counts = (): string =>
    [
      `${client.confirmed} confirmed`,
      client.failed && `${client.failed} failed`,
      client.waiting && `${client.waiting} waiting`,
    ]
      .filter(Boolean)
      .join(', ');
  const trouble = (): string => {
    const text = client.outbox?.fault ?? client.fault ?? 'connecting';
    return client.waiting ? `${client.waiting} waiting: ${text}` : text;
  };
  return () => {
    if (client.outbox?.fault || (client.fault && client.state !== 'blocked')) status.error(trouble);
    else if (client.state !== 'open') status.waiting(trouble);
    else if (client.stalled) status.waiting(() => `${client.waiting} waiting: the broker is not confirming`);
    else status.ok(counts);
  };
}

function metricsOf({ state, confirmed, failed, waiting, outbox }: Publisher): Metric[] {
  return [
    { name: 'publisher_connected', help: '1 while the broker takes messages.', value: Number(state === 'open') },
    { name: 'publisher_confirmed_total', help: 'Messages that the broker has confirmed.', value: confirmed },
    { name: 'publisher_failed_total', help: 'Messages that went to Catch.', value: failed },
    { name: 'publisher_waiting', help: 'Messages accepted and not yet confirmed.', value: waiting },
    { name: 'publisher_outbox_bytes', help: 'The disk space that the outbox takes.', value: outbox?.bytes },
  ];
}
