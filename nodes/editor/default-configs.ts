/** A node that is dragged in starts with the fleet or broker that the user already has. */
import type { Settings } from '../kit/settings';

export function chooseConfigs(node: EditorNode, settings: Settings): void {
  // Node-RED also calls `onadd` for a pasted or imported node. That one has a position already, and keeps its settings.
  if (node.x !== undefined) return;
  for (const [key, field] of Object.entries(settings)) {
    if (field.kind === 'config' && !field.advanced) node[key] = onlyConfig(field.type, node.z)?.id ?? '';
  }
}

/** The only config node of this type that the tab uses, or else the only one that it could use. */
function onlyConfig(type: string, tab: unknown): EditorNode | undefined {
  const usable: EditorNode[] = [];
  RED.nodes.eachConfig((config) => {
    if (config.type === type && !config.d && (!config.z || config.z === tab)) usable.push(config);
  });
  const used = usable.filter(({ users }) => users?.some(({ z }) => z === tab));
  return [used, usable].find(({ length }) => length === 1)?.[0];
}
