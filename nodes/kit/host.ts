import { exposeMetrics } from '../../src/runtime/metrics';
import { reasonOf } from '../../src/values';
import type { Host } from './define';
import { endpoints, type NodeEndpoints } from './endpoints';
import { Memory } from './memory';
import { storeOf } from './project-store';
import type { Red, RedNode } from './red';
import { Status } from './status';

/** `release` removes the node's metrics and endpoints, and waits until its state is written. */
export function createHost(red: Red, node: RedNode): { host: Host; release: () => Promise<void> } {
  const { id, name = '' } = node;
  const status = new Status((shown) => node.status(shown));
  const offered: NodeEndpoints = { node, queries: new Map(), actions: new Map() };
  const withdrawals: (() => void)[] = [];
  const memories = new Map<string | undefined, Memory>();
  // When the project is switched, the next project is already active while this node closes.
  const store = storeOf(red);
  endpoints.set(id, offered);

  const host: Host = {
    id,
    name,
    red,
    status,
    store,
    report(error, msg = {}) {
      status.error(reasonOf(error));
      node.error(reasonOf(error), msg);
    },
    send: (output) => node.send(output),
    warn: (text) => node.warn(text),
    log: (text) => node.log(text),
    memory(contextStore, part) {
      const memory = memories.get(part) ?? new Memory(red, node, store, status, contextStore || undefined, part);
      memories.set(part, memory);
      return memory;
    },
    metrics: (read) => void withdrawals.push(exposeMetrics({ node: id, name }, read)),
    query: (query, answer) => void offered.queries.set(query, answer),
    action: (action, perform) => void offered.actions.set(action, perform),
    property(msg, path) {
      try {
        return red.util.getMessageProperty(msg, path);
      } catch {
        // Node-RED throws when the path leads through something missing.
        return undefined;
      }
    },
  };
  const release = async (): Promise<void> => {
    if (endpoints.get(id) === offered) endpoints.delete(id);
    for (const withdraw of withdrawals) withdraw();
    await Promise.all([...memories.values()].map(({ written }) => written));
  };
  return { host, release };
}
