import type { Message } from '../../messages';
import { Claim } from './claim';
import { FIRST_DELAY } from './disposition';
import { claimPart, claimsOf, envelopesOf, relabel } from './settlement';

export interface FlowNodeInfo {
  id: string;
  type: string;
}

/** Core nodes that renumber the messages that they get, and make no new ones. */
const RENUMBERING = new Set(['batch', 'sort', 'switch']);
/** Time for a Complete node to take up a message that a node has dropped. */
const COMPLETE_NODE_MS = 250;

/**
 * Follows deliveries through the flows: where they are divided, where they are joined, and which nodes hold them. It is
 * told of every message with `msg.amqp` that any node sends or completes.
 */
export class DeliveryTracker {
  /** A `join` completes the messages that went into its output straight after it has sent that. */
  private joining: { node: string; joined: Claim } | undefined;
  /** By `csv` node, the lines that it has read and sent nothing for, such as the header. */
  private readonly unsentLines = new Map<string, Set<Claim>>();

  /** Called once for each message, before it is cloned for the wires. */
  sent(msg: Message, sender: FlowNodeInfo): void {
    for (const claim of claimsOf(msg)) letGo(claim, sender.id);

    if (sender.type === 'join') return this.beginJoin(msg, sender.id);
    if (RENUMBERING.has(sender.type)) return relabel(msg);
    claimPart(msg, sender.id);
    if (sender.type === 'csv') this.carryUnsentLines(msg, sender.id);
  }

  routed(msg: Message, receiver: string): void {
    for (const claim of claimsOf(msg)) claim.holders.push(receiver);
  }

  /** A node that ends a path is done with a message that it has completed. Any other may yet send it on. */
  completed(msg: Message, node: FlowNodeInfo, endsPath: boolean): void {
    const { joining } = this;
    for (const claim of claimsOf(msg)) {
      if (joining?.node === node.id) {
        joining.joined.deriveFrom(claim);
        letGo(claim, node.id);
      } else if (endsPath) {
        letGo(claim, node.id);
      } else if (node.type === 'csv' && msg.parts && claim.holders.includes(node.id)) {
        this.noteUnsentLine(claim, node.id);
      } else if (node.type === 'split' && Array.isArray(msg.payload) && !msg.payload.length) {
        setTimeout(() => failIfDropped(claim, node.id), COMPLETE_NODE_MS).unref();
      }
    }
  }

  /** A deploy has replaced or removed some nodes. What they held is lost, and goes into the flow again. */
  redeliver(wasStopped: (node: string) => boolean): void {
    for (const claim of Claim.all()) {
      if (claim.holders.some(wasStopped)) claim.decide({ action: 'redeliver' });
    }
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
    for (const line of lines) letGo(line, node);
    relabel(msg, joined);
  }
}

/** It would keep its place in the flow until the ack timeout. Whether its work is done is not known. */
function failIfDropped(claim: Claim, split: string): void {
  if (!claim.holders.length || claim.holders.some((holder) => holder !== split)) return;
  const reason = 'send empty arrays to an ack node: split drops them';
  claim.decide({ action: 'requeue', delay: FIRST_DELAY, reason });
}

function letGo({ holders }: Claim, node: string): void {
  const at = holders.indexOf(node);
  if (at >= 0) holders.splice(at, 1);
}
