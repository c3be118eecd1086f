/** What the deployed wires say about a consumer. */
import type { Red } from '../kit/red';

type Config = { id: string; type: string } & Record<string, unknown>;

/** Whether an adaptive node sends to this consumer, through any nodes, links and subflows. */
export function isPacedByAdaptive(red: Red, consumerId: string): boolean {
  const enabled = enabledNodes(red);
  const consumers = enabled.filter(({ id }) => isInstanceOf(consumerId, id));
  return sendersOfType('headroom-adaptive', consumers, enabled).length > 0;
}

/** Returns a test of whether, in the flows as they are now, a Status node reports on a node to this consumer. */
export function watchedNodes(red: Red, consumerId: string): (nodeId: string) => boolean {
  const enabled = enabledNodes(red);
  const receivers = enabled.filter(({ id }) => isInstanceOf(consumerId, id) || consumerId.startsWith(`${id}-`));
  const statusNodes = sendersOfType('status', receivers, enabled);
  const reportsOn = (node: Config, { scope, z }: Config): boolean =>
    Array.isArray(scope) ? scope.includes(node.id) : z === node.z;
  const watched = enabled.filter((node) => statusNodes.some((status) => reportsOn(node, status))).map(({ id }) => id);
  return (nodeId) => watched.some((id) => isInstanceOf(nodeId, id));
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

/** Inside a subflow, a running node's id is the instance's id and its own, joined by a hyphen. */
function isInstanceOf(runningId: string, id: string): boolean {
  return runningId === id || runningId.endsWith(`-${id}`);
}

function enabledNodes(red: Red): Config[] {
  const all: Config[] = [];
  red.nodes.eachNode((config) => void all.push(config));
  const disabledTabs = new Set(all.filter(({ type, disabled }) => type === 'tab' && disabled).map(({ id }) => id));
  return all.filter(({ d, z }) => !d && !disabledTabs.has(z as string));
}

/** The nodes of this type, and the subflows that contain one, whose messages can reach one of the `receivers`. */
function sendersOfType(wanted: string, receivers: Config[], enabled: Config[]): Config[] {
  const isWanted = ({ type }: Config): boolean =>
    type === wanted ||
    (type.startsWith('subflow:') && enabled.some((inner) => `subflow:${String(inner.z)}` === type && isWanted(inner)));
  const reached = new Set(receivers);
  const senders: Config[] = [];
  for (const { id } of reached) {
    for (const sender of enabled.filter((config) => receiversOf(config).includes(id))) {
      if (isWanted(sender)) senders.push(sender);
      // A consumer does not pass on the messages that it receives.
      if (sender.type !== 'headroom-consumer') reached.add(sender);
    }
  }
  return senders;
}

function receiversOf({ type, wires, links }: Config): unknown[] {
  const receivers = type === 'link out' ? links : wires;
  return Array.isArray(receivers) ? receivers.flat() : [];
}
