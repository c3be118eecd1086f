/** What nodes inside a subflow need and Node-RED does not give them: a name of their own, and word of their removal. */
import { shortName } from './describe';
import { involves } from './node-ids';
import type { FlowsEvent, Red, RedNode, StoredNode } from './red';

/** Such as "Orders / consumer". A node outside a subflow keeps its name. */
export function fullNameOf(red: Red, node: RedNode): string | undefined {
  // The path is the id of the tab, those of the instances, and that of the node.
  const instanceIds = String(red.util.evaluateNodeProperty('NR_NODE_PATH', 'env', node))
    .split('/')
    .slice(1, -1);
  if (!instanceIds.length) return node.name;
  const stored = new Map<string, StoredNode>();
  red.nodes.eachNode((config) => void stored.set(config.id, config));
  return [...instanceIds.map((id) => instanceName(id, stored)), node.name || shortName(node.type)].join(' / ');
}

/** An instance without a name has its subflow's. The second instance with the same name is "Name 2". */
function instanceName(id: string, stored: Map<string, StoredNode>): string {
  const nameOf = ({ name, type }: StoredNode): string => name || stored.get(type.replace('subflow:', ''))?.name || type;
  const instance = stored.get(id);
  if (!instance) return id;
  const name = nameOf(instance);
  const namesakes = [...stored.values()].filter((node) => node.type === instance.type && nameOf(node) === name);
  const index = namesakes.indexOf(instance);
  return index ? `${name} ${index + 1}` : name;
}

let isGone: (id: string) => boolean = () => false;

/** Whether this deploy deletes or disables a node in a subflow, or its instance. Node-RED tells only nodes on a tab. */
export function isRemovedFromSubflow(id: string): boolean {
  return isGone(id);
}

export function watchSubflows(red: Red): void {
  red.events.on('flows:stopping', ({ config, diff }: FlowsEvent) => {
    const stored = new Set(config.flows.map(({ id }) => id));
    isGone = (id) => !stored.has(id) && involves(id, diff?.removed ?? []);
  });
}
