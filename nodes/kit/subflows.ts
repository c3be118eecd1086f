/** Every instance of a subflow holds nodes with the same names. Their instances' names tell them apart. */
import { shortName } from './describe';
import type { Red, RedNode, StoredNode } from './red';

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
