import { ChurnMap } from './churn-map';
import type { Disposition } from './disposition';

/** Told what was decided about a claim. Returns the number of deliveries that this settled. */
type Owner = (decision: Disposition) => number;

/** The open claims of all consumers, by token. */
const open = new ChurnMap<number, Claim>();

/** Tokens of closed claims whose deliveries will come again, in two generations of this size. */
const RETURNED_TOKENS = 100_000;
let returnedTokens = [new Set<number>(), new Set<number>()];

/** A random start keeps a token that was stored before a restart from meaning another delivery after it. */
let lastToken = Math.floor(Math.random() * 2 ** 52);

export function newToken(): number {
  return ++lastToken;
}

/**
 * The work that `msg.amqp.token` stands for: a whole delivery, a part of another claim, or several claims joined. It is
 * decided once. When it closes, so do the claims that were made from it and stand for nothing else.
 */
export class Claim {
  readonly token = newToken();
  /** The nodes that were sent a message with this token, and have not passed it on. */
  readonly holders: string[] = [];
  /** When a holder last said that it is still at work, on the monotonic clock. */
  aliveAt = 0;
  private readonly owners: Owner[] = [];
  private cleanups: ((returned: boolean) => void)[] | undefined;
  private sources: Set<Claim> | undefined;
  private decision: Disposition | undefined;
  private allSourcesReturned = true;

  constructor(owner?: Owner) {
    if (owner) this.owners.push(owner);
    open.set(this.token, this);
  }

  static find(token: unknown): Claim | undefined {
    return open.get(token as number);
  }

  static all(): Claim[] {
    return [...open.values()];
  }

  static wasReturned(token: number): boolean {
    return returnedTokens.some((generation) => generation.has(token));
  }

  get hasSources(): boolean {
    return !!this.sources?.size;
  }

  /** Makes this claim stand for some or all of the work of `source`. By default its decision is the source's too. */
  deriveFrom(source: Claim, owner: Owner = (decision) => source.decide(decision)): void {
    // With Node-RED's synchronous delivery, a join's output is settled before its sources are known.
    if (this.decision) return void owner(this.decision);
    const sources = (this.sources ??= new Set());
    if (source === this || sources.has(source)) return;
    sources.add(source);
    this.owners.push(owner);
    source.onClose((returned) => {
      sources.delete(source);
      this.allSourcesReturned &&= returned;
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
  decide(decision: Disposition): number {
    if (!this.close(decision.action === 'requeue' || decision.action === 'redeliver')) return 0;
    this.decision = decision;
    let settled = 0;
    for (const owner of this.owners) settled += owner(decision);
    return settled;
  }

  /** From now on the token settles nothing. `returned` says that the work will come again. Returns whether it was open. */
  close(returned: boolean): boolean {
    if (!open.delete(this.token)) return false;
    if (returned) {
      if (returnedTokens[0].size >= RETURNED_TOKENS) returnedTokens = [new Set(), returnedTokens[0]];
      returnedTokens[0].add(this.token);
    }
    if (this.cleanups) for (const cleanup of this.cleanups) cleanup(returned);
    return true;
  }
}
