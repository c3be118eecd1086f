/** A queue whose `shift` takes constant time, as an array's does not once it is long. */
export class Fifo<Item> {
  private front: Item[] = [];
  private back: Item[] = [];

  get length(): number {
    return this.front.length + this.back.length;
  }

  push(item: Item): void {
    this.back.push(item);
  }

  unshift(item: Item): void {
    this.front.push(item);
  }

  peek(): Item | undefined {
    return this.front.length ? this.front.at(-1) : this.back[0];
  }

  last(): Item | undefined {
    return this.back.length ? this.back.at(-1) : this.front[0];
  }

  /** Empties it, and returns its items in order. */
  takeAll(): Item[] {
    const items = this.front.reverse().concat(this.back);
    [this.front, this.back] = [[], []];
    return items;
  }

  shift(): Item | undefined {
    if (!this.front.length) [this.front, this.back] = [this.back.reverse(), this.front];
    return this.front.pop();
  }
}
