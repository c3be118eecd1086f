/** From a fleet's settings to its lock. The lock is kept through a redeploy, so that a deploy causes no takeover. */
import { FleetLock } from '../../src/fleet/lock';
import { fingerprint } from '../../src/fleet/providers/common';
import { Handover } from '../../src/runtime/handover';
import { shorten } from '../../src/values';
import type { Host } from '../kit/define';
import type { FleetOptions } from './fleet-settings';

/** Longer than the 15 s that Node-RED gives the other nodes to close. */
const HANDOVER_SECONDS = 20;
/** In characters of up to four bytes. With its prefix, a queue's name stays within AMQP's 255 bytes. */
const MAX_NAME_LENGTH = 50;

const handover = new Handover<string, { lock: FleetLock; settings: string }>(({ lock }) => void lock.release());

export interface KeptLock {
  lock: FleetLock;
  close(removed: boolean): Promise<void>;
}

export function keepLock(options: FleetOptions, host: Host): KeptLock | undefined {
  const { lock: broker } = options;
  if (!broker) return void handover.discard(host.id);
  if (!('urls' in broker)) {
    throw new Error('Choose a RabbitMQ broker as Lock: another Node-RED cannot reach a local or a simulated one');
  }
  const name = options.lockName || defaultName(options, host);
  const queue = `headroom.lock.${name.length > MAX_NAME_LENGTH ? `${shorten(name, MAX_NAME_LENGTH)}.${fingerprint([name])}` : name}`;
  const settings = fingerprint([broker.urls, broker.username, broker.password, broker.tls, queue]);
  if (handover.peek(host.id)?.settings !== settings) handover.discard(host.id);
  const lock = handover.claim(host.id)?.lock ?? new FleetLock(broker, queue);

  return {
    lock,
    async close(removed) {
      lock.onChange = () => {};
      if (removed) await lock.release();
      else handover.leave(host.id, { lock, settings }, HANDOVER_SECONDS);
    },
  };
}

/** It leaves out the kubeconfig and the context, which two machines may name differently. */
function defaultName({ provider, namespace, deployment, region, group }: FleetOptions, { name, id }: Host): string {
  const place = provider === 'flow' ? [name || id] : [namespace, deployment, region, group];
  return [provider, ...place].filter(Boolean).join('.');
}
