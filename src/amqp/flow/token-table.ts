/** More than are usually open at once. A power of two. */
const SLOTS = 4096;

/**
 * Gives out tokens, and finds the open items that have them. Most items close soon, so each lies in the slot of its
 * number, which costs a fraction of what a `Map` does. One that is still open when its slot is needed again moves to a map.
 */
export class TokenTable<Item extends { readonly token: number }> {
  /** A random start keeps a token that was stored before a restart from meaning another item after it. */
  private lastToken = Math.floor(Math.random() * 2 ** 52);
  private readonly slots = new Array<Item | undefined>(SLOTS).fill(undefined);
  private readonly displaced = new Map<number, Item>();

  newToken(): number {
    return ++this.lastToken;
  }

  add(item: Item): void {
    const slot = item.token & (SLOTS - 1);
    const older = this.slots[slot];
    if (older) this.displaced.set(older.token, older);
    this.slots[slot] = item;
  }

  get(token: number): Item | undefined {
    const item = this.slots[token & (SLOTS - 1)];
    if (item?.token === token) return item;
    return this.displaced.size ? this.displaced.get(token) : undefined;
  }

  delete(item: Item): void {
    const slot = item.token & (SLOTS - 1);
    if (this.slots[slot] === item) this.slots[slot] = undefined;
    else this.displaced.delete(item.token);
  }

  /** Oldest first. */
  all(): Item[] {
    const items = [...this.displaced.values(), ...this.slots.filter((item) => item !== undefined)];
    return items.sort((one, other) => one.token - other.token);
  }
}
