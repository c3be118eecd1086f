import { ACK, type Decision } from '../../work/decision';
import type { Work } from '../../work/job';
import type { QueueMessage } from '../../work/source';
import { RecentMap } from './recent-map';
import { TokenTable } from './token-table';

/** A running node, from its start until a deploy stops it. */
export interface FlowNode {
  readonly id: string;
  readonly name: string;
  /** Wires lead from it to an ack node, or it is one. */
  leadsToAck: boolean;
  stopped: boolean;
}

/** Where a delivery came from. */
export interface Origin {
  /** The settings of its consumer node. */
  settings: unknown;
  /** Whether its queue outlasts the connection. */
  redelivers: boolean;
  message: QueueMessage;
}

/** Told what was decided about a claim. Returns the number of deliveries that this settled. */
type Owner = (decision: Decision) => number;

/** The open claims of all consumers, by token. */
const open = new TokenTable<Claim>();
/** Tokens of claims that were closed with no decision, and whose deliveries will come again. */
const returned = new RecentMap<number, true>(100_000);
/** Claims that were acked while another wire still had their message. Each keeps its body in memory. */
const ackedEarly = new RecentMap<number, Claim>(32 * 2 ** 20);
/** The memory that a claim and its job take in `ackedEarly`, without the body. */
const CLAIM_BYTES = 2000;
const NO_NODES: readonly FlowNode[] = [];

export function newToken(): number {
  return open.newToken();
}

/**
 * The work that `msg.amqp.token` stands for: a whole delivery, a part of another claim, or several claims joined. When it
 * closes, so do the claims that were made from it and stand for nothing else.
 *
 * A failure decides it at once. An ack waits while another wire is on its way to an ack node. A wire that cannot be known
 * to lead there does not hold the ack back, but its failure still counts afterwards.
 */
export class Claim implements Work {
  readonly token = newToken();
  aliveAt = 0;
  /** The nodes that were sent a message with this token, and have neither passed it on nor completed it. */
  private busy = NO_NODES;
  /** Those that have completed it and sent nothing. They may have dropped it, or may send it later. */
  private silent = NO_NODES;
  private moreOwners: Owner[] | undefined;
  private cleanups: ((returned: boolean) => void)[] | undefined;
  private sources: Set<Claim> | undefined;
  private derived: Set<Claim> | undefined;
  private state: 'open' | 'awaiting' | 'closed' = 'open';
  private decision: Decision | undefined;
  private allSourcesReturned = true;

  constructor(
    private readonly owner?: Owner,
    private readonly ownOrigin?: Origin,
  ) {
    open.add(this);
  }

  static find(token: number): Claim | undefined {
    return open.get(token);
  }

  static findAckedEarly(token: number): Claim | undefined {
    return ackedEarly.get(token);
  }

  /** The consumer with these settings has closed. Its acked claims would keep all of it in memory. */
  static forgetAckedOf(settings: unknown): void {
    for (const { token, origin } of ackedEarly.values()) {
      if (!origin || origin.settings === settings) ackedEarly.delete(token);
    }
  }

  static all(): Claim[] {
    return open.all();
  }

  static wasReturned(token: number): boolean {
    return returned.get(token) === true;
  }

  get isOpen(): boolean {
    return this.state !== 'closed';
  }

  /** Whether an ack has come or still can. */
  get mayReachAck(): boolean {
    return this.state === 'awaiting' || !!this.derived?.size || this.holders.some(({ leadsToAck }) => leadsToAck);
  }

  get hasSources(): boolean {
    return !!this.sources?.size;
  }

  get origin(): Origin | undefined {
    const [source] = this.sources ?? [];
    return this.ownOrigin ?? source?.origin;
  }

  get holders(): FlowNode[] {
    return [...this.busy, ...this.silent];
  }

  /** Whether any node has a message with this token, or one that was made from it. */
  get isHeld(): boolean {
    return this.busy.length > 0 || this.silent.length > 0 || !!this.derived?.size;
  }

  /** A node that is at work on this claim or on a part of it, and from which an ack node can be reached. */
  get awaitedNode(): FlowNode | undefined {
    for (const node of this.busy) if (node.leadsToAck) return node;
    if (!this.derived) return undefined;
    for (const { awaitedNode } of this.derived) if (awaitedNode) return awaitedNode;
    return undefined;
  }

  /** The claim may keep the array, and never changes it. */
  routedTo(nodes: readonly FlowNode[]): void {
    this.busy = this.busy.length ? [...this.busy, ...nodes] : nodes;
  }

  /** The node has sent the message on, or is finished with it. */
  leftBy(id: string): void {
    const { busy } = this;
    this.busy = without(busy, id);
    if (this.busy === busy) this.silent = without(this.silent, id);
  }

  completedBy(id: string): void {
    const node = this.busy.find((holder) => holder.id === id);
    if (!node) return;
    this.busy = without(this.busy, id);
    this.silent = [...this.silent, node];
  }

  /** Call it after the holders have changed. Returns the number of deliveries that this settled. */
  reconsider(): number {
    if (this.state === 'awaiting') return this.decide(ACK);
    if (this.state === 'closed' && !this.isHeld) ackedEarly.delete(this.token);
    let settled = 0;
    if (this.sources) for (const source of this.sources) settled += source.reconsider();
    return settled;
  }

  /** Makes this claim stand for some or all of the work of `source`. By default its decision is the source's too. */
  deriveFrom(source: Claim, owner: Owner = (decision) => source.decide(decision)): void {
    // With Node-RED's synchronous delivery, a join's output is settled before its sources are known.
    if (this.decision) return void owner(this.decision);
    const sources = (this.sources ??= new Set());
    if (source === this || sources.has(source)) return;
    sources.add(source);
    (source.derived ??= new Set()).add(this);
    (this.moreOwners ??= []).push(owner);
    source.onClose((wasReturned) => {
      sources.delete(source);
      this.allSourcesReturned &&= wasReturned;
      if (!sources.size) this.close(this.allSourcesReturned);
    });
  }

  keepAlive(now: number): void {
    this.aliveAt = now;
    for (const source of this.sources ?? []) source.keepAlive(now);
  }

  onClose(cleanup: (returned: boolean) => void): void {
    (this.cleanups ??= []).push(cleanup);
  }

  /** Returns the number of deliveries that this settled. */
  decide(decision: Decision): number {
    const { action } = decision;
    const failsAfterAck = this.decision?.action === 'ack' && (action === 'requeue' || action === 'park');
    if (this.state === 'closed' && !failsAfterAck) return 0;
    if (action === 'ack' && this.awaitedNode) {
      this.state = 'awaiting';
      return 0;
    }

    if (failsAfterAck) ackedEarly.delete(this.token);
    else if (action === 'ack' && this.isHeld) this.keepAfterAck();
    this.close(action === 'redeliver');
    this.decision = decision;
    let settled = this.owner?.(decision) ?? 0;
    if (this.moreOwners) for (const owner of this.moreOwners) settled += owner(decision);
    return settled;
  }

  /** The delivery is done, whatever the flow makes of it. The claim is kept only so that its origin can be asked for. */
  ackOnReceipt(): void {
    if (!this.isOpen) return;
    this.keepAfterAck();
    this.close(false);
    this.owner?.(ACK);
  }

  /** From now on the token settles nothing. */
  close(isReturned: boolean): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    open.delete(this);
    const willReturn = isReturned && this.ownOrigin?.redelivers !== false;
    if (willReturn) returned.set(this.token, true, 1);
    if (this.sources) for (const source of this.sources) source.derived!.delete(this);
    if (this.cleanups) for (const cleanup of this.cleanups) cleanup(willReturn);
  }

  private keepAfterAck(): void {
    ackedEarly.set(this.token, this, CLAIM_BYTES + (this.origin?.message.content.length ?? 0));
  }
}

/** The nodes less the first with this id, or the same array if there is none. */
function without(nodes: readonly FlowNode[], id: string): readonly FlowNode[] {
  for (let at = 0; at < nodes.length; at++) {
    if (nodes[at].id === id) return nodes.length === 1 ? NO_NODES : nodes.toSpliced(at, 1);
  }
  return nodes;
}
