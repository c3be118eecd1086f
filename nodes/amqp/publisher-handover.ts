/**
 * Carries messages from a publisher that closes to the one that replaces it. In a partial deploy the other nodes go on
 * sending, and Node-RED drops what they send to a node between its close and its next start.
 */
import type { Message } from '../../src/messages';
import type { Host } from '../kit/define';
import { onceFlowsStarted } from '../kit/deploys';
import type { Red, RouteEvent } from '../kit/red';

const HOOK = 'preRoute.headroom-publisher';

/** By the node's path in the store, which tells projects apart. */
const carried = new Map<string, Message[]>();
/** By node id, the lists that take what is sent to it. */
const collecting = new Map<string, Message[]>();

let isWatching = false;

/** Keeps what is sent to the node from now on. Returns the list, in which its successor finds the messages. */
export function collectInput({ id, red, store }: Host): Message[] {
  const messages: Message[] = [];
  if (!isWatching) watchRoutes(red);
  collecting.set(id, messages);
  carried.set(store.pathOf(id, ''), messages);
  return messages;
}

/** Takes the messages that the node's predecessor has left. */
export function claimInput({ id, store }: Host): Message[] {
  const key = store.pathOf(id, '');
  const messages = carried.get(key) ?? [];
  carried.delete(key);
  collecting.delete(id);
  return messages;
}

function watchRoutes(red: Red): void {
  isWatching = true;
  red.hooks.add(HOOK, ({ msg, destination, cloneMessage }: RouteEvent) => {
    const messages = collecting.get(destination.id);
    if (!messages) return undefined;
    messages.push(cloneMessage ? red.util.cloneMessage(msg) : msg);
    return false;
  });
  onceFlowsStarted(() => {
    isWatching = false;
    red.hooks.remove(HOOK);
    for (const [id, { length }] of collecting) {
      if (length)
        red.log.warn(
          `Correct the settings of the publisher ${id}: ${length} messages wait in memory until it runs again`,
        );
    }
    collecting.clear();
    for (const [key, { length }] of carried) if (!length) carried.delete(key);
  });
}
