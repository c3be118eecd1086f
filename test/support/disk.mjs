// Flows on the local queue, and a look into a running Node-RED's store.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '#tools/project';
import { footprint } from './bench.mjs';
import { until } from './wait.mjs';

/** A broker on this machine, and a publisher whose output goes to the probe `confirmed`. */
export const publishingLocally = (settings, broker = {}) => [
  { id: 'broker', type: 'headroom-broker', mode: 'local', ...broker },
  { id: 'publisher', type: 'headroom-publisher', broker: 'broker', wires: [['confirmed']], ...settings },
];

/** The number of records that are synced to the store in the default folder, or `undefined` while it is not open. */
export const storedCount = (red) =>
  red.evaluate(
    (_, [module, folder]) => {
      const store = require(module).storeIn(folder);
      return store.isOpen ? store.lists.reduce((sum, list) => sum + store.sizeOf(list).count, 0) : undefined;
    },
    [join(root, 'dist/src/disk/store.js'), join(red.userDir, 'headroom')],
  );

export async function untilStored(red, count, seconds) {
  let last;
  const state = () => `${count} stored messages, found ${last}`;
  await until(async () => (last = await storedCount(red)) === count, state, seconds);
}

/** The heap after a collection, and the mapped files that are in memory, in MB. */
export async function memoryOf(red) {
  const { heap, rss } = await footprint(red);
  const sizes = readFileSync(`/proc/${red.child.pid}/status`, 'utf8').matchAll(/^Rss(?:File|Shmem):\s+(\d+)/gm);
  return { heap, rss, mapped: [...sizes].reduce((sum, [, kilobytes]) => sum + kilobytes / 1024, 0) };
}

/** What a publisher shows in the sidebar. */
export async function outboxOf(red, id = 'publisher') {
  return (await fetch(`${red.url}/headroom/nodes/outbox/${id}`)).json();
}

export async function act(red, action, argument = {}, id = 'publisher') {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(argument) };
  return (await fetch(`${red.url}/headroom/nodes/${action}/${id}`, request)).json();
}
