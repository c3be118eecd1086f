import type { Message } from '../../messages';
import { isRecord, reasonOf } from '../../values';
import { REDELIVER, retryFor } from '../../work/decision';
import { Claim, type FlowNode } from './claim';
import { claimPart, claimsOf, envelopesOf, followedClaimsOf, relabel } from './settlement';

export interface FlowNodeInfo {
  id: string;
  type: string;
  name?: string;
}

/** Core nodes that renumber the messages that they get, and make no new ones. */
const RENUMBERING = new Set(['batch', 'sort', 'switch']);
/** Time for a Catch or Complete node to take up a message that a node has dropped. */
const PICK_UP_MS = 250;

/**
 * Follows deliveries through the flows: where they are divided, where they are joined, and which nodes hold them. It is
 * told of every message with `msg.amqp` that any node sends or completes.
 */
export class DeliveryTracker {
  /** A `join` completes the messages that went into its output straight after it has sent that. */
  private joining: { node: string; joined: Claim } | undefined;
  /** By `csv` node, the lines that it has read and sent nothing for, such as the header. */
  private readonly unsentLines = new Map<string, Set<Claim>>();

  /** Called once for each message, before it is cloned for the wires to its `receivers`. */
  sent(msg: Message, sender: FlowNodeInfo, receivers: FlowNode[]): void {
    const before = followedClaimsOf(msg);
    // A node whose error has reached a Catch node is finished with the message, whether or not it says so.
    const from = sender.type === 'catch' ? failedNodeOf(msg) : sender.id;
    for (const claim of before) claim.leftBy(from);

    const { amqp } = msg;
    if (sender.type === 'join') this.beginJoin(msg, sender.id);
    else if (RENUMBERING.has(sender.type)) relabel(msg);
    else claimPart(msg, sender.id);
    if (sender.type === 'csv') this.carryUnsentLines(msg, sender.id);

    for (const claim of msg.amqp === amqp ? before : followedClaimsOf(msg)) claim.routedTo(receivers);
    if (sender.type !== 'join') for (const claim of before) claim.reconsider();
  }

  /** A node that ends a path is done with a message that it has completed. Any other may yet send it on. */
  completed(msg: Message, node: FlowNodeInfo, endsPath: boolean, error?: unknown): void {
    const { joining } = this;
    const { id, type } = node;
    for (const claim of followedClaimsOf(msg)) {
      if (error) {
        this.failUnlessPickedUp(
          claim,
          id,
          `wire a Catch node to an ack node: ${nameOf(node)} threw ${reasonOf(error)}`,
        );
        continue;
      }
      if (joining?.node === id && claim.isOpen) joining.joined.deriveFrom(claim);
      if (joining?.node === id || endsPath) claim.leftBy(id);
      else if (type === 'csv' && msg.parts) this.noteUnsentLine(claim, id);
      else if (type === 'split' && Array.isArray(msg.payload) && !msg.payload.length) {
        this.failUnlessPickedUp(claim, id, 'send empty arrays to an ack node: split drops them');
      } else claim.completedBy(id);
      claim.reconsider();
    }
  }

  /** What the nodes held that a deploy has stopped is lost, and goes into the flow again. */
  redeliver(): void {
    for (const claim of Claim.all()) {
      if (claim.holders.some(({ stopped }) => stopped)) claim.decide(REDELIVER);
    }
  }

  /** The node has dropped the message. Its delivery would keep a slot in the flow until the ack timeout. */
  private failUnlessPickedUp(claim: Claim, node: string, reason: string): void {
    const look = (): void => {
      claim.leftBy(node);
      if (claim.isOpen && !claim.mayReachAck) claim.decide(retryFor(reason));
      else claim.reconsider();
    };
    setTimeout(look, PICK_UP_MS).unref();
  }

  private beginJoin(msg: Message, node: string): void {
    if (!envelopesOf(msg).length) return;
    const joining = (this.joining = { node, joined: new Claim() });
    relabel(msg, joining.joined);

    queueMicrotask(() => {
      if (this.joining === joining) this.joining = undefined;
      if (!joining.joined.hasSources) joining.joined.close(false);
    });
  }

  private noteUnsentLine(line: Claim, node: string): void {
    if (!line.isOpen || !line.holders.some(({ id }) => id === node)) return;
    line.completedBy(node);
    const lines = this.unsentLines.get(node) ?? new Set();
    this.unsentLines.set(node, lines.add(line));
    line.onClose(() => lines.delete(line));
  }

  /** Such lines are done when the next output of their node is. */
  private carryUnsentLines(msg: Message, node: string): void {
    const lines = this.unsentLines.get(node);
    const own = claimsOf(msg);
    if (!lines?.size || !own.length) return;
    this.unsentLines.delete(node);

    const joined = new Claim();
    for (const claim of [...own, ...lines]) joined.deriveFrom(claim);
    for (const line of lines) line.leftBy(node);
    relabel(msg, joined);
  }
}

export function nameOf({ name, type }: FlowNodeInfo): string {
  return name ? `"${name}"` : `the ${type} node`;
}

function failedNodeOf({ error }: Message): string {
  return isRecord(error) && isRecord(error.source) ? String(error.source.id) : '';
}
