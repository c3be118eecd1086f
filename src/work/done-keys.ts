import type { Clock } from './clock';
import type { DoneKeys } from './unique';

/** The keys of one segment, each with the time of day at which it expires. */
export type Segment = [key: string, expiresAt: number][];

/** A segment is saved whole after each change, so it is small. */
const SEGMENT_KEYS = 2000;
/** A million keys take about 150 MB of memory. Past that, the oldest are forgotten early. */
export const MAX_DONE_KEYS = 1_000_000;

/** The keys whose work is done, in segments that can be saved one by one. A segment whose keys have expired is used again. */
export class DoneKeySegments implements DoneKeys {
  private readonly segments: { keys: string[]; expiresAt: number }[] = [];
  private readonly entries = new Map<string, { expiresAt: number; segment: number }>();
  private readonly changed = new Set<number>();
  private current = 0;
  private hasOverflowed = false;

  constructor(
    private readonly seconds: number,
    private readonly clock: Clock,
  ) {}

  /** Whether a key has been forgotten before its time. */
  get overflowed(): boolean {
    return this.hasOverflowed;
  }

  /** Adds the next of the saved segments. */
  restore(saved: Segment): void {
    const index = this.segments.push({ keys: [], expiresAt: 0 }) - 1;
    const now = this.clock.timeOfDay();
    for (const [key, expiresAt] of saved) {
      if (expiresAt > (this.entries.get(key)?.expiresAt ?? now))
        this.put(key, Math.min(expiresAt, now + 1000 * this.seconds), index);
    }
    if (saved.length < SEGMENT_KEYS) this.current = index;
  }

  has(key: string): boolean {
    return (this.entries.get(key)?.expiresAt ?? 0) > this.clock.timeOfDay();
  }

  add(key: string): void {
    const now = this.clock.timeOfDay();
    if ((this.segments[this.current]?.keys.length ?? SEGMENT_KEYS) >= SEGMENT_KEYS) this.beginSegment(now);
    this.put(key, now + 1000 * this.seconds, this.current);
    this.changed.add(this.current);
  }

  delete(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    this.changed.add(entry.segment);
  }

  /** The segments that have changed since the last call, with their numbers. */
  takeChanges(): [number, Segment][] {
    const changes = [...this.changed].map((index): [number, Segment] => [
      index,
      this.keysIn(index).map((key) => [key, this.entries.get(key)!.expiresAt]),
    ]);
    this.changed.clear();
    return changes;
  }

  private put(key: string, expiresAt: number, index: number): void {
    const segment = this.segments[index];
    segment.keys.push(key);
    segment.expiresAt = Math.max(segment.expiresAt, expiresAt);
    this.entries.set(key, { expiresAt, segment: index });
  }

  private keysIn(index: number): string[] {
    return this.segments[index].keys.filter((key) => this.entries.get(key)?.segment === index);
  }

  private beginSegment(now: number): void {
    const { segments } = this;
    const ends = segments.map(({ expiresAt }) => expiresAt);
    const firstEnd = Math.min(...ends);
    const mayGrow = firstEnd > now && segments.length < MAX_DONE_KEYS / SEGMENT_KEYS;
    this.hasOverflowed = firstEnd > now && !mayGrow;
    this.current = mayGrow ? segments.length : ends.indexOf(firstEnd);
    if (!mayGrow) for (const key of this.keysIn(this.current)) this.entries.delete(key);
    segments[this.current] = { keys: [], expiresAt: 0 };
  }
}
