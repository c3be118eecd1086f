/** Often enough that the table is replaced between two minor collections, even with large bodies. */
const MIN_DELETIONS = 64;

/**
 * A map for entries that come and go at the rate of messages. Once V8 has moved a `Map` to the old generation, each table
 * that it outgrows stays there, and keeps what was in it alive until a full collection. A new `Map` is young.
 */
export class ChurnMap<Key, Value> {
  private entries = new Map<Key, Value>();
  private deletions = 0;

  get size(): number {
    return this.entries.size;
  }

  get(key: Key): Value | undefined {
    return this.entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.entries.set(key, value);
  }

  delete(key: Key): boolean {
    const found = this.entries.delete(key);
    if (++this.deletions >= MIN_DELETIONS + this.entries.size) {
      this.entries = new Map(this.entries);
      this.deletions = 0;
    }
    return found;
  }

  /** Oldest first. To delete while going through them, take a copy. */
  keys(): Iterable<Key> {
    return this.entries.keys();
  }

  values(): Iterable<Value> {
    return this.entries.values();
  }
}
