/** Lets a node send its first message when all flows have started, and its last message before any node has closed. */
import type { Message } from '../../src/messages';
import { join } from '../../src/runtime/listeners';
import { reasonOf } from '../../src/values';
import type { Host } from './define';
import { onceFlowsStarted } from './deploys';
import { involves } from './node-ids';
import { problemsInFlow } from './parse';
import type { DeliveryEvent, FlowsEvent, Red } from './red';
import { registeredSettings } from './register';

/** `leaving`: the node will not run again, because Node-RED stops, or the node is deleted, disabled or has a wrong setting. */
type Stop = 'leaving' | 'restarting';

interface Sent {
  to: string;
  msg: Message;
}

const HOOK = 'preDeliver.headroom-last-messages';
/** Stops messages that go round a loop of wires. It allows ten last messages from each of 1,000 topics to pass ten nodes. */
const MAX_DELIVERIES = 100_000;

const listeners = new Set<{ id: string; listen: (stop: Stop) => void }>();
let started: Promise<unknown> = Promise.resolve();

/** Resolves when all flows have started. Before that, a message to a node on another tab may be lost. */
export function flowsStarted(): Promise<unknown> {
  return started;
}

/**
 * Sends a node's last messages from its first output before the node leaves, or with `atFullDeploy` also before a full
 * deploy restarts it. They pass at once through all nodes that pass a message on without waiting.
 */
export class LastMessages {
  private readonly withdraw: () => void;
  private hasEnded = false;

  constructor(
    private readonly host: Pick<Host, 'id' | 'send'>,
    make: () => Message[],
    { atFullDeploy = false } = {},
  ) {
    const listen = (stop: Stop): void => {
      if (this.hasEnded || (stop === 'restarting' && !atFullDeploy)) return;
      this.hasEnded = true;
      host.send([make()]);
    };
    this.withdraw = join(listeners, { id: host.id, listen });
  }

  /** The node must send nothing more. */
  get isOver(): boolean {
    return this.hasEnded;
  }

  close(): void {
    this.withdraw();
    this.hasEnded = true;
  }
}

export function watchFlows(red: Red): void {
  let running: FlowsEvent['config'] | undefined;
  red.events.on('flows:starting', ({ config }: FlowsEvent) => {
    running = config;
    started = new Promise((resolve) => onceFlowsStarted(resolve));
  });
  red.events.on('flows:stopping', ({ config, type }: FlowsEvent) => {
    if (!running || !listeners.size) return;
    // The new flows differ from the running flows only in a deploy.
    const next = config === running ? new Set<string>() : runnableIds(config);
    const gone = [...runnableIds(running)].filter((id) => !next.has(id));
    const sent = deliverAtOnce(red, () => {
      for (const { id, listen } of listeners) {
        if (!next.has(id) && involves(id, gone)) listen('leaving');
        else if (type === 'full') listen('restarting');
      }
    });
    // Send them again, because the deploy may have closed a receiver first, or an older message may have arrived after them.
    if (config !== running) onceFlowsStarted(() => deliverAgain(red, sent));
  });
}

function runnableIds({ flows }: FlowsEvent['config']): Set<string> {
  const disabledTabs = new Set<unknown>(
    flows.filter(({ type, disabled }) => type === 'tab' && disabled).map(({ id }) => id),
  );
  const runnable = flows.filter((node) => node.d !== true && !disabledTabs.has(node.z) && !hasBadSetting(node));
  return new Set(runnable.map(({ id }) => id));
}

function hasBadSetting(node: Record<string, unknown>): boolean {
  const settings = registeredSettings.get(String(node.type)) ?? {};
  return Object.keys(problemsInFlow(settings, node)).length > 0;
}

function deliverAgain(red: Red, sent: Sent[]): void {
  for (const { to, msg } of sent) red.nodes.getNode(to)?.receive(msg);
}

/**
 * Node-RED delivers a message in a later turn of the event loop, and by then it has closed the receiver. The result is a
 * copy of what `send` has sent.
 */
function deliverAtOnce(red: Red, send: () => void): Sent[] {
  let sent: Sent[] = [];
  const deliveries: DeliveryEvent[] = [];
  red.hooks.add(HOOK, (event: DeliveryEvent) => {
    if (deliveries.length < MAX_DELIVERIES) deliveries.push(event);
    return false;
  });
  try {
    send();
    sent = deliveries.map(({ destination, msg }) => ({ to: destination.id, msg: red.util.cloneMessage(msg) }));
    for (const { destination, msg } of deliveries) destination.node.receive(msg);
  } catch (error) {
    red.log.warn(`Headroom could not deliver its last messages: ${reasonOf(error)}`);
  } finally {
    red.hooks.remove(HOOK);
  }
  return sent;
}
