/**
 * Node-RED's message sequences, as claims. Each part that a node makes of a claim gets a claim of its own, so what later
 * nodes do to `msg.parts` cannot hide that a part is unfinished.
 */
import { ACK, type Decision } from '../../work/decision';
import { Claim } from './claim';

/** `msg.parts`. Some nodes give the count on the last part only. */
export interface Parts {
  id: unknown;
  index: unknown;
  count?: unknown;
}

interface Sequence {
  indices: Set<unknown>;
  count: number;
  /** Usually one. A node that numbers whole deliveries makes one sequence of several. */
  divisions: Set<Division>;
}

/** The sequences that lack parts, by the node that sends them and their id. */
const incomplete = new Map<string, Sequence>();
/** By the claim that was divided, and the node that divided it. */
const divisions = new WeakMap<Claim, Map<string, Division>>();

/** What one node has made of one claim. That claim is done when every part has been sent, and every part is done. */
class Division {
  readonly parts = new Map<string, Claim>();
  /** Parts that are not done, plus sequences that are not complete. */
  outstanding = 0;

  constructor(private readonly whole: Claim) {}

  addPart(label: string): Claim {
    const part = new Claim();
    part.deriveFrom(this.whole, (decision: Decision) =>
      decision.action === 'ack' ? this.finishOne() : this.whole.decide(decision),
    );
    this.parts.set(label, part);
    this.outstanding++;
    return part;
  }

  awaitSequence(key: string, sequence: Sequence): void {
    if (sequence.divisions.has(this)) return;
    sequence.divisions.add(this);
    this.outstanding++;
    this.whole.onClose(() => {
      sequence.divisions.delete(this);
      if (!sequence.divisions.size && incomplete.get(key) === sequence) incomplete.delete(key);
    });
  }

  finishOne(): number {
    return --this.outstanding === 0 ? this.whole.decide(ACK) : 0;
  }
}

/** Tells one part of one sequence from every other. */
export function labelOf({ id, index }: Parts): string {
  return `${String(id)}/${String(index)}`;
}

/** The claims for a part that `sender` has made: one for each of the claims that it was made from. */
export function divide(wholes: Claim[], sender: string, parts: Parts): Claim[] {
  const label = labelOf(parts);
  const made = wholes.map((whole) => divisionOf(whole, sender));
  if (made.every((division) => division.parts.has(label))) return made.map((division) => division.parts.get(label)!);

  const key = `${sender}/${String(parts.id)}`;
  const sequence = incomplete.get(key) ?? { indices: new Set(), count: Infinity, divisions: new Set() };
  incomplete.set(key, sequence);
  sequence.indices.add(parts.index);
  if (typeof parts.count === 'number') sequence.count = parts.count;

  const claims = made.map((division) => {
    division.awaitSequence(key, sequence);
    return division.parts.get(label) ?? division.addPart(label);
  });
  if (sequence.indices.size >= sequence.count) {
    incomplete.delete(key);
    for (const division of [...sequence.divisions]) division.finishOne();
  }
  return claims;
}

function divisionOf(whole: Claim, sender: string): Division {
  const bySender = divisions.get(whole) ?? new Map<string, Division>();
  const division = bySender.get(sender) ?? new Division(whole);
  divisions.set(whole, bySender.set(sender, division));
  return division;
}
