import { reasonOf } from '../../src/values';
import type { Host, Memory } from './define';
import type { Red, RedNode } from './red';
import { Status } from './status';

const MEMORY_KEY = 'state';

/** By node id. Unless settings.js has a context store, Node-RED empties a node's context at each redeploy. */
const carried = new Map<string, unknown>();

export function forget(id: string): void {
  carried.delete(id);
}

export function createHost(red: Red, node: RedNode): Host {
  const status = new Status((shown) => node.status(shown));
  const report: Host['report'] = (error, msg = {}) => {
    status.error(reasonOf(error));
    node.error(reasonOf(error), msg);
  };
  const memory = (store: string | undefined): Memory => ({
    load: () =>
      new Promise((resolve, reject) => {
        if (carried.has(node.id)) return resolve(carried.get(node.id));
        node.context().get(MEMORY_KEY, store, (error, state) => (error ? reject(error) : resolve(state)));
      }),
    save: (state) =>
      new Promise<void>((resolve, reject) => {
        carried.set(node.id, state);
        node.context().set(MEMORY_KEY, state, store, (error) => (error ? reject(error) : resolve()));
      }).catch(report),
  });
  return {
    id: node.id,
    name: node.name ?? '',
    red,
    status,
    report,
    send: (output) => node.send(output),
    warn: (text) => node.warn(text),
    log: (text) => node.log(text),
    memory: (store) => memory(store || undefined),
    property(msg, path) {
      try {
        return red.util.getMessageProperty(msg, path);
      } catch {
        // Node-RED throws when the path leads through something missing.
        return undefined;
      }
    },
  };
}
