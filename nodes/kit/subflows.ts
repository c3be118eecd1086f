/** What nodes inside a subflow need and Node-RED does not give them: a name of their own, and word of their removal. */
import { shortName } from './describe';
import { involves } from './node-ids';
import type { FlowsEvent, Red, RedNode, StoredNode } from './red';

/** Nodes of one type and name in one subflow form a group, in which they are numbered. All tabs count as one subflow. */
interface Naming {
  name: string;
  group: string;
  number: number;
}

/** By id. They are found once for each deploy. */
let namings = new Map<string, Naming>();
let isOutdated = true;

/** Such as "Orders / consumer", or "Orders 2 / consumer" in a second instance. A node outside a subflow keeps its name. */
export function fullNameOf(red: Red, node: RedNode): string | undefined {
  // The path is the id of the tab, those of the instances, and that of the node.
  const [, ...ids] = String(red.util.evaluateNodeProperty('NR_NODE_PATH', 'env', node)).split('/');
  if (ids.length < 2) return node.name;
  if (isOutdated) namings = nameNodes(red, namings);
  isOutdated = false;
  const parts = ids.map((id, index) => {
    const { name = id, number = 1 } = namings.get(id) ?? {};
    const shown = index === ids.length - 1 ? node.name || shortName(node.type) : name;
    return number > 1 ? `${shown} ${number}` : shown;
  });
  return parts.join(' / ');
}

/** A node keeps its earlier number, because a deploy may leave it running under that name. */
function nameNodes(red: Red, earlier: Map<string, Naming>): Map<string, Naming> {
  const stored = new Map<string, StoredNode>();
  red.nodes.eachNode((config) => void stored.set(config.id, config));
  const result = new Map<string, Naming>();
  const highest = new Map<string, number>();
  for (const { id, type, name: ownName, z } of stored.values()) {
    const name = ownName || stored.get(type.replace('subflow:', ''))?.name || type;
    const group = [stored.get(String(z))?.type === 'subflow' ? z : '', type, name].join();
    const number = earlier.get(id)?.group === group ? earlier.get(id)!.number : 0;
    highest.set(group, Math.max(number, highest.get(group) ?? 0));
    result.set(id, { name, group, number });
  }
  for (const naming of result.values()) {
    if (naming.number) continue;
    naming.number = highest.get(naming.group)! + 1;
    highest.set(naming.group, naming.number);
  }
  return result;
}

let isGone: (id: string) => boolean = () => false;

/** Whether this deploy deletes or disables a node in a subflow, or its instance. Node-RED tells only nodes on a tab. */
export function isRemovedFromSubflow(id: string): boolean {
  return isGone(id);
}

export function watchSubflows(red: Red): void {
  red.events.on('flows:starting', () => (isOutdated = true));
  red.events.on('flows:stopping', ({ config, diff }: FlowsEvent) => {
    const stored = new Set(config.flows.map(({ id }) => id));
    isGone = (id) => !stored.has(id) && involves(id, diff?.removed ?? []);
  });
}
