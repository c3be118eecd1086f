/** What several providers need. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, isIPv6, type AddressInfo } from 'node:net';
import { monotonicSeconds } from '../clock';
import type { Instance } from './types';

/** Node-RED gives a node 15 s to close. */
export const REMOVE_ALL_GRACE_SECONDS = 10;
/** The longest that a cloud is expected to list an instance after its grace, in seconds. */
const LISTING_LAG_SECONDS = 300;

/** Finds a loopback port that is free now, and is not reserved for an instance that is still starting. */
export async function freePort(reserved: ReadonlySet<string | undefined>): Promise<number> {
  for (;;) {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    await once(server.close(), 'close');
    if (!reserved.has(urlOf('127.0.0.1', port))) return port;
  }
}

export function urlOf(host: string, port: number): string {
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** A hash of the settings, which shows whether an instance was made with other settings. */
export function fingerprint(settings: object): string {
  return createHash('sha256').update(JSON.stringify(settings)).digest('hex').slice(0, 16);
}

/**
 * Returns exactly `desired` instances, for a provider that keeps a count. Missing instances are filled in as
 * provisional.
 */
export function fillTo(desired: number, instances: Instance[]): Instance[] {
  return Array.from(
    { length: desired },
    (_, place) => instances[place] ?? { id: `pending-${place + 1}`, running: false, provisional: true },
  );
}

export function isProvisional(id: string): boolean {
  return /^pending-\d+$/.test(id);
}

/** Instances that have been removed, which a service that is slow to catch up may list for a while yet. */
export class RemovedInstances {
  private readonly until = new Map<string, number>();

  add(id: string, graceSeconds: number): void {
    this.until.set(id, monotonicSeconds() + graceSeconds + LISTING_LAG_SECONDS);
  }

  without(instances: Instance[]): Instance[] {
    const listed = new Set(instances.map(({ id }) => id));
    for (const [id, until] of this.until) if (!listed.has(id) || until < monotonicSeconds()) this.until.delete(id);
    return instances.filter(({ id }) => !this.until.has(id));
  }
}
