/** A map that keeps at least the latest entries that together weigh `capacity`, and at most twice as many. */
export class RecentMap<Key, Value> {
  private young = new Map<Key, { value: Value; weight: number }>();
  private old = new Map<Key, { value: Value; weight: number }>();
  private youngWeight = 0;

  constructor(private readonly capacity: number) {}

  get(key: Key): Value | undefined {
    if (!this.young.size && !this.old.size) return undefined;
    return (this.young.get(key) ?? this.old.get(key))?.value;
  }

  set(key: Key, value: Value, weight: number): void {
    if (this.youngWeight >= this.capacity) {
      this.old = this.young;
      this.young = new Map();
      this.youngWeight = 0;
    }
    this.young.set(key, { value, weight });
    this.youngWeight += weight;
  }

  values(): Value[] {
    return [...this.old.values(), ...this.young.values()].map(({ value }) => value);
  }

  delete(key: Key): void {
    if (!this.young.size && !this.old.size) return;
    this.youngWeight -= this.young.get(key)?.weight ?? 0;
    if (!this.young.delete(key)) this.old.delete(key);
  }
}
