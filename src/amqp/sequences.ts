import { isRecord } from '../values';

interface Sequence {
  seen: Set<unknown>;
  /** Some nodes give the count on the last part only. */
  count?: number;
  tokens: Set<number>;
  touched: number;
}

/** A sequence whose deliveries are all settled is kept this long, as it may be a batch with more to come. */
const LINGER_MS = 60_000;

/**
 * Counts the parts of Node-RED's message sequences. A sequence may be one delivery that was split, at any depth, or
 * several that were batched: either way its deliveries are finished when every part has arrived.
 */
export class Sequences {
  /** By `parts.id`, least recently touched first. */
  private readonly pending = new Map<unknown, Sequence>();

  constructor(private readonly isOpen: (token: number) => boolean) {}

  /** Records a part that bears these tokens, and returns the tokens that are now finished. */
  arrive(parts: unknown, tokens: number[], now: number): number[] {
    if (!isRecord(parts) || parts.id === undefined || parts.index === undefined) return tokens;
    const sequence = this.pending.get(parts.id) ?? this.begin(now);
    this.pending.delete(parts.id);
    sequence.seen.add(parts.index);
    sequence.touched = now;
    if (typeof parts.count === 'number') sequence.count = parts.count;
    for (const token of tokens) sequence.tokens.add(token);
    if (sequence.seen.size >= (sequence.count ?? Infinity)) return this.arrive(parts.parts, [...sequence.tokens], now);
    this.pending.set(parts.id, sequence);
    return [];
  }

  private begin(now: number): Sequence {
    for (const [id, { tokens, touched }] of this.pending) {
      if (now - touched < LINGER_MS || [...tokens].some(this.isOpen)) break;
      this.pending.delete(id);
    }
    return { seen: new Set(), tokens: new Set(), touched: now };
  }
}
