/** From `msg.amqp` back to the delivery that it stands for. */
import type { Message } from '../messages';
import { describe, isRecord } from '../values';
import { Sequences } from './sequences';
import type { Outcome } from './types';

export interface Verdict {
  action: Outcome;
  /** Seconds before a requeue. */
  delay: number;
  /** The attempt at which a requeue becomes a reject. */
  attempts?: number;
}

/** The deliveries that are out in the flows, from all consumers. */
const open = new Map<number, (verdict: Verdict) => void>();
const sequences = new Sequences((token) => open.has(token));

/** A random start keeps a token that was stored before a restart from meaning another delivery after it. */
let lastToken = Math.floor(Math.random() * 2 ** 52);

export function newToken(): number {
  return ++lastToken;
}

export function awaitVerdict(token: number, settle: (verdict: Verdict) => void): void {
  open.set(token, settle);
}

/** From now on the token settles nothing. */
export function revoke(token: number): void {
  open.delete(token);
}

/** Settles the deliveries in `msg.amqp` that are still open, and returns how many those were. */
export function settle(msg: Message, verdict: Verdict): number {
  const tokens = Array.isArray(msg.amqp) ? msg.amqp.map(tokenOf) : [tokenOf(msg.amqp)];
  if (msg.parts === undefined) return apply(tokens, verdict);
  // A failed part settles its own delivery at once, yet still counts towards a batch that others wait in.
  const failed = verdict.action === 'ack' ? 0 : apply(tokens, verdict);
  return failed + apply(sequences.arrive(msg.parts, tokens, performance.now()), { action: 'ack', delay: 0 });
}

function apply(tokens: number[], verdict: Verdict): number {
  let count = 0;
  for (const token of tokens) {
    const settleOne = open.get(token);
    if (!settleOne) continue;
    open.delete(token);
    settleOne(verdict);
    count++;
  }
  return count;
}

function tokenOf(envelope: unknown): number {
  if (isRecord(envelope) && typeof envelope.token === 'number') return envelope.token;
  const found = isRecord(envelope) ? 'has no token' : `is ${describe(envelope)}`;
  throw new Error(`msg.amqp ${found}: wire the consumer's first output here, and keep msg.amqp on the way`);
}
