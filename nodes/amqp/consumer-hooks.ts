/** Tells the delivery tracker what Node-RED's router and deploys do, for as long as any consumer runs. */
import { DeliveryTracker } from '../../src/amqp/consumer/tracker';
import type { Message } from '../../src/messages';
import type { CompleteEvent, DeployEvent, Red, SendEvent } from '../kit/red';

const LABEL = 'headroom-deliveries';

let users = 0;
let unhook: (() => void) | undefined;

/** Returns the function that ends this use. */
export function trackDeliveries(red: Red): () => void {
  if (users++ === 0) unhook = hook(red);
  return () => {
    if (--users === 0) unhook?.();
  };
}

function hook({ hooks, events }: Red): () => void {
  const tracker = new DeliveryTracker();

  hooks.add(`onSend.${LABEL}`, (sends: SendEvent[]) => {
    let last: Message | undefined;
    for (const { msg, source, destination } of sends) {
      if (!msg.amqp) continue;
      if (msg !== last) tracker.sent((last = msg), source.node);
      tracker.routed(msg, destination.id);
    }
  });
  hooks.add(`onComplete.${LABEL}`, ({ msg, node: { node } }: CompleteEvent) => {
    if (msg?.amqp) tracker.completed(msg, node, !node.wires?.length);
  });

  const deployed = ({ type, diff }: DeployEvent): void => {
    if (!diff) return;
    const { changed, removed, linked, rewired } = diff;
    const stopped = [...changed, ...removed, ...(type === 'flows' ? [...linked, ...rewired] : [])];
    // Inside a subflow, a node's id is its instance's and its own, joined by a hyphen.
    tracker.redeliver((node) => stopped.some((id) => node === id || node.startsWith(`${id}-`)));
  };
  events.on('flows:started', deployed);

  return () => {
    hooks.remove(`*.${LABEL}`);
    events.off('flows:started', deployed);
  };
}
