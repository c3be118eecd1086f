/** Carries something from a node that closes to the node that replaces it in a redeploy. */
export class Handover<Key, Value> {
  private readonly waiting = new Map<Key, { value: Value; expiry?: NodeJS.Timeout }>();

  /** `dispose` ends a value that nobody has claimed. */
  constructor(private readonly dispose: (value: Value) => void = () => {}) {}

  /** Keeps `value` until it is claimed or discarded, or for `seconds` at most. An earlier value for `key` is discarded. */
  leave(key: Key, value: Value, seconds?: number): void {
    this.discard(key);
    const expiry = seconds === undefined ? undefined : setTimeout(() => this.discard(key), seconds * 1000).unref();
    this.waiting.set(key, { value, expiry });
  }

  peek(key: Key): Value | undefined {
    return this.waiting.get(key)?.value;
  }

  /** Takes the value for `key`. The caller must then dispose of it. */
  claim(key: Key): Value | undefined {
    const entry = this.waiting.get(key);
    this.waiting.delete(key);
    clearTimeout(entry?.expiry);
    return entry?.value;
  }

  discard(key: Key): void {
    const value = this.claim(key);
    if (value !== undefined) this.dispose(value);
  }

  discardAll(): void {
    for (const key of this.waiting.keys()) this.discard(key);
  }
}
