import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { deliveryState, keepAlive, originOf, retryDelivery } from '../../src/amqp/flow/settlement';
import { fixedRoutingKey, outgoingOf } from '../../src/amqp/outgoing';
import { LocalPublisher } from '../../src/amqp/publisher/local-publisher';
import { returnsTo, type Route } from '../../src/amqp/publisher/loop';
import { Publisher } from '../../src/amqp/publisher/publisher';
import { RabbitSender } from '../../src/amqp/publisher/sender';
import type { Deliveries, PublisherListener, Publishing } from '../../src/amqp/publisher/types';
import { DATA_FILE } from '../../src/disk/protocol';
import type { Message } from '../../src/messages';
import { reasonOf } from '../../src/values';
import { defineNode, type Behaviour, type Host } from '../kit/define';
import { isSameBroker, type RealBroker } from './broker';
import type { ConsumerSettings } from './consumer-settings';
import { claimInput, collectInput } from './publisher-handover';
import { publisherSettings, type PublisherSettings } from './publisher-settings';
import { PublisherStatus } from './publisher-status';

const NOTHING_SENT = 'Choose another Broker: nothing is sent on a simulated one';
/** The sidebar lists this many keys, the largest first. */
const MAX_LISTED_GROUPS = 100;

const deliveries: Deliveries = {
  stateOf: deliveryState,
  keepAlive,
  retry: retryDelivery,
};

export const publisher = defineNode({
  type: 'headroom-publisher',
  summary:
    'Publishes a message to a queue, and passes it on when it is safe there. During an outage, the message waits.',
  input: 'message',
  outputs: ['confirmed'],
  labelledBy: 'routingKey',
  settings: publisherSettings,
  start(settings, host) {
    const { broker } = settings;
    return 'simulation' in broker ? startSimulated(host) : startReal(broker, settings, host);
  },
});

function startSimulated(host: Host): Behaviour {
  let hasWarned = false;
  host.status.waiting(NOTHING_SENT);
  return {
    input(msg, send) {
      if (!hasWarned) host.warn(NOTHING_SENT);
      hasWarned = true;
      send(msg);
    },
  };
}

function startReal(broker: RealBroker, settings: PublisherSettings, host: Host): Behaviour {
  const status = new PublisherStatus(host);
  const client = clientOf(broker, settings, host, {
    confirmed(msg) {
      status.countConfirmed();
      host.send(msg);
    },
    failed(reason, msg) {
      status.countFailure(reason);
      host.report(reason, msg);
    },
    notice: (text, msg) => host.report(text, msg),
    changed: () => status.changed(),
    warn: (text) => status.warn(text),
  });
  status.follow(client);
  serveSidebar(client, host);

  const input = async (msg: Message): Promise<void> => {
    try {
      const outgoing = outgoingOf(msg, settings);
      const ownQueue = loopOf(msg, broker, { exchange: settings.exchange, routingKey: outgoing.routingKey });
      if (ownQueue !== undefined) status.loops(ownQueue);
      await client.publish(msg, outgoing);
    } catch (error) {
      status.countFailure(reasonOf(error));
      throw error;
    }
  };
  for (const msg of claimInput(host)) {
    if (deliveryState(msg) !== 'returned') input(msg).catch((error) => host.report(error, msg));
  }

  return {
    input,
    async close(removed) {
      const collected = removed ? [] : collectInput(host);
      const { stored, unstored } = await client.close();
      const later = collected.splice(0);
      for (const msg of [...unstored, ...later]) collected.push(msg);

      if (stored && removed) host.warn(`Import this node again to send the ${stored} messages that stay in its outbox`);
      else if (stored) host.log(`${stored} messages wait in the outbox`);
      const { length } = unstored.filter((msg) => deliveryState(msg) === 'gone');
      if (!length) return;
      const advice = client.state.storeFault ?? (settings.outbox ? 'Make room in the outbox' : 'Turn Outbox on');
      const fate = removed ? 'and are lost' : 'and are lost unless this is a deploy';
      host.warn(`${advice}: ${length} were still unconfirmed when the publisher stopped, ${fate}`);
    },
  };
}

/** The queue that `msg` was delivered from, if this route leads back to it. */
function loopOf(msg: Message, broker: RealBroker, route: Route): string | undefined {
  const origin = msg.amqp === undefined ? undefined : originOf(msg);
  if (!origin) return undefined;
  const consumer = origin.settings as ConsumerSettings & { broker: RealBroker };
  if (!returnsTo(consumer, origin, route) || !isSameBroker(consumer.broker, broker)) return undefined;
  return consumer.queue || 'a temporary queue';
}

function clientOf(
  broker: RealBroker,
  settings: PublisherSettings,
  host: Host,
  listener: PublisherListener,
): Publishing {
  const legacyFolder = host.store.pathOf(host.id, '.outbox');
  const options = {
    nodeId: host.id,
    fixedKey: fixedRoutingKey(settings),
    isBroadcast: settings.destination === 'broadcast',
    legacyFolder: existsSync(legacyFolder) ? legacyFolder : undefined,
  };
  if ('local' in broker) {
    if (options.isBroadcast) throw new Error('Send needs RabbitMQ for a broadcast: This machine has no exchanges');
    return new LocalPublisher(broker.local, options, listener);
  }

  const { outbox, outboxLimit, buffer, exchange, autoStart } = settings;
  const { store } = broker;
  // An outbox that has been turned off may still hold messages.
  const usesStore = outbox || options.legacyFolder !== undefined || existsSync(join(store.folder, DATA_FILE));
  const name = `Node-RED publisher ${host.name || host.id}`;
  return new Publisher(
    (senderListener) => new RabbitSender(broker, { name, exchange, autoStart }, senderListener),
    store,
    { ...options, buffer, usesStore, limitBytes: outbox ? outboxLimit * 2 ** 20 : undefined },
    deliveries,
    listener,
  );
}

function serveSidebar(client: Publishing, host: Host): void {
  host.query('outbox', async () => {
    const groups = (await client.waitingGroups()).sort((a, b) => b.count - a.count);
    const { health, problem, storeFault } = client.state;
    return {
      count: groups.reduce((sum, { count }) => sum + count, 0),
      groups: groups.slice(0, MAX_LISTED_GROUPS),
      canResend: client instanceof Publisher && groups.some(({ id }) => id),
      problem: storeFault ?? (health === 'working' ? undefined : problem),
    };
  });
  host.action('resend', () => client.retryNow());
  host.action('discard', async ({ id }) => {
    const deleted = await client.discard(String(id));
    host.warn(`${deleted} waiting messages were deleted from the sidebar`);
    return { deleted };
  });
}
