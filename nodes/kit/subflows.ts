/** What nodes inside a subflow need and Node-RED does not give them: a name of their own, and word of their removal. */
import { shortName } from './describe';
import { involves } from './node-ids';
import type { FlowsEvent, Red, RedNode, StoredNode } from './red';

/** By id, the names of the subflow instances. They are found once for each deploy. */
let instanceNames: Map<string, string> | undefined;

/** Such as "Orders / consumer". A node outside a subflow keeps its name. */
export function fullNameOf(red: Red, node: RedNode): string | undefined {
  // The path is the id of the tab, those of the instances, and that of the node.
  const instanceIds = String(red.util.evaluateNodeProperty('NR_NODE_PATH', 'env', node))
    .split('/')
    .slice(1, -1);
  if (!instanceIds.length) return node.name;
  const names = (instanceNames ??= nameInstances(red));
  return [...instanceIds.map((id) => names.get(id) ?? id), node.name || shortName(node.type)].join(' / ');
}

/** An instance without a name has its subflow's. The second instance with the same name is "Name 2". */
function nameInstances(red: Red): Map<string, string> {
  const stored = new Map<string, StoredNode>();
  red.nodes.eachNode((config) => void stored.set(config.id, config));
  const names = new Map<string, string>();
  const counts = new Map<string, number>();
  for (const { id, type, name: ownName } of stored.values()) {
    if (!type.startsWith('subflow:')) continue;
    const name = ownName || stored.get(type.replace('subflow:', ''))?.name || type;
    const count = (counts.get(`${type} ${name}`) ?? 0) + 1;
    counts.set(`${type} ${name}`, count);
    names.set(id, count > 1 ? `${name} ${count}` : name);
  }
  return names;
}

let isGone: (id: string) => boolean = () => false;

/** Whether this deploy deletes or disables a node in a subflow, or its instance. Node-RED tells only nodes on a tab. */
export function isRemovedFromSubflow(id: string): boolean {
  return isGone(id);
}

export function watchSubflows(red: Red): void {
  red.events.on('flows:starting', () => (instanceNames = undefined));
  red.events.on('flows:stopping', ({ config, diff }: FlowsEvent) => {
    const stored = new Set(config.flows.map(({ id }) => id));
    isGone = (id) => !stored.has(id) && involves(id, diff?.removed ?? []);
  });
}
