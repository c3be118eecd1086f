/** What the deployed wires say about a consumer. */
import type { Red } from '../kit/red';

type Config = { id: string; type: string } & Record<string, unknown>;

/** Whether an adaptive node sends to this consumer, through any nodes, links and subflows. */
export function isPacedByAdaptive(red: Red, consumerId: string): boolean {
  const all: Config[] = [];
  red.nodes.eachNode((config) => void all.push(config));
  const disabledTabs = new Set(all.filter(({ type, disabled }) => type === 'tab' && disabled).map(({ id }) => id));
  const enabled = all.filter(({ d, z }) => !d && !disabledTabs.has(z as string));

  const isAdaptive = ({ type }: Config): boolean =>
    type === 'headroom-adaptive' ||
    (type.startsWith('subflow:') &&
      enabled.some((inner) => `subflow:${String(inner.z)}` === type && isAdaptive(inner)));

  // Inside a subflow, a node's id is its instance's and its own, joined by a hyphen.
  const reached = new Set(enabled.filter(({ id }) => consumerId === id || consumerId.endsWith(`-${id}`)));
  for (const { id } of reached) {
    for (const sender of enabled.filter((config) => receiversOf(config).includes(id))) {
      if (isAdaptive(sender)) return true;
      // What another consumer sends is not what it was sent.
      if (sender.type !== 'headroom-consumer') reached.add(sender);
    }
  }
  return false;
}

export function hasPacedConsumer(red: Red): boolean {
  const consumers: string[] = [];
  red.nodes.eachNode(({ id, type }) => void (type === 'headroom-consumer' && consumers.push(id)));
  return consumers.some((id) => isPacedByAdaptive(red, id));
}

/** Whether this node runs, and has no wire by which it could pass on a result. */
export function endsPath(red: Red, id: string): boolean {
  const node = red.nodes.getNode(id);
  return !!node && !node.wires?.flat().length;
}

function receiversOf({ type, wires, links }: Config): unknown[] {
  const receivers = type === 'link out' ? links : wires;
  return Array.isArray(receivers) ? receivers.flat() : [];
}
