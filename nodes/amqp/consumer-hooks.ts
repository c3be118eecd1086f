/** Tells the delivery tracker what Node-RED's router and deploys do, for as long as any consumer runs. */
import { Claim, type FlowNode } from '../../src/amqp/flow/claim';
import { DeliveryTracker, nameOf } from '../../src/amqp/flow/tracker';
import { onFlowsStarted } from '../kit/deploys';
import type { CompleteEvent, Red, SendEvent } from '../kit/red';

const LABEL = 'headroom-deliveries';

let users = 0;
let unhook: (() => void) | undefined;

/** Returns the function that ends this use, by the consumer with these settings. */
export function trackDeliveries(red: Red, settings: unknown): () => void {
  if (users++ === 0) unhook = hook(red);
  return () => {
    Claim.forgetAckedOf(settings);
    if (--users === 0) unhook?.();
  };
}

function hook(red: Red): () => void {
  const { hooks, events } = red;
  const tracker = new DeliveryTracker();
  const receiverOf = ({ destination }: SendEvent): FlowNode => flowNode(red, destination.id);

  hooks.add(`onSend.${LABEL}`, (sends: SendEvent[]) => {
    for (let first = 0, end = 0; first < sends.length; first = end) {
      const { msg, source } = sends[first];
      while (end < sends.length && sends[end].msg === msg) end++;
      if (msg.amqp)
        tracker.sent(
          msg,
          source.node,
          (end - first === sends.length ? sends : sends.slice(first, end)).map(receiverOf),
        );
    }
  });
  hooks.add(`onComplete.${LABEL}`, ({ msg, error, node: { node } }: CompleteEvent) => {
    // Node-RED completes a function's message when the code returns, although a timer in it may still fail.
    if (msg?.amqp) tracker.completed(msg, node, !node.wires?.length && node.type !== 'function', error);
  });

  const deploying = (): void => void (isDeploying = true);
  const deployed = (): void => {
    isDeploying = false;
    for (const node of running.values()) node.leadsToAck = leadsToAck(red, node.id);
    tracker.redeliver();
  };
  events.on('flows:stopping', deploying);
  const stopListening = onFlowsStarted(deployed);
  deployed();

  return () => {
    hooks.remove(`*.${LABEL}`);
    events.off('flows:stopping', deploying);
    stopListening();
  };
}

/** By id, the running nodes that have been sent a delivery. */
const running = new Map<string, FlowNode>();
/** During a deploy, a missing node may be any node, and loses what it is sent. At other times it is only disabled. */
let isDeploying = false;

/** A node is watched for its close, whatever kind of deploy or edit causes that. */
function flowNode(red: Red, id: string): FlowNode {
  const known = running.get(id);
  if (known) return known;
  const node = red.nodes.getNode(id);
  if (!node) return { id, name: 'a node that is not running', leadsToAck: isDeploying, stopped: isDeploying };

  const watched: FlowNode = { id, name: nameOf(node), leadsToAck: leadsToAck(red, id), stopped: false };
  running.set(id, watched);
  node.on('close', () => {
    watched.stopped = true;
    running.delete(id);
  });
  return watched;
}

/** The wires of running nodes include links, and the ways into and out of subflows. */
function leadsToAck(red: Red, from: string): boolean {
  const reached = new Set([from]);
  for (const id of reached) {
    const node = red.nodes.getNode(id);
    if (node ? node.type === 'headroom-ack' : isDeploying) return true;
    for (const next of node?.wires?.flat() ?? []) reached.add(next);
  }
  return false;
}
