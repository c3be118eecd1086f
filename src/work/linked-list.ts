/** What a `LinkedList` holds. An item is in one list at most, and only that list writes these fields. */
export class ListItem {
  list: LinkedList<ListItem> | undefined = undefined;
  previous: this | undefined = undefined;
  next: this | undefined = undefined;

  leaveList(): void {
    this.list?.remove(this);
  }
}

/**
 * A queue from which any item can be removed in constant time. Unlike a `Set` it allocates nothing, which matters when
 * items come and go at the rate of messages. Adding an item takes it out of its last list.
 */
export class LinkedList<Item extends ListItem> {
  private head: Item | undefined;
  private tail: Item | undefined;
  private count = 0;

  get first(): Item | undefined {
    return this.head;
  }

  get size(): number {
    return this.count;
  }

  push(item: Item): void {
    item.leaveList();
    this.insert(item, this.tail, undefined);
  }

  unshift(item: Item): void {
    item.leaveList();
    this.insert(item, undefined, this.head);
  }

  remove(item: Item): void {
    const { previous, next } = item;
    if (previous) previous.next = next;
    else this.head = next;
    if (next) next.previous = previous;
    else this.tail = previous;
    item.list = item.previous = item.next = undefined;
    this.count--;
  }

  /** A copy, so the list may change while the caller goes through it. */
  toArray(): Item[] {
    const items: Item[] = [];
    for (let item = this.head; item; item = item.next) items.push(item);
    return items;
  }

  private insert(item: Item, previous: Item | undefined, next: Item | undefined): void {
    item.list = this;
    item.previous = previous;
    item.next = next;
    if (previous) previous.next = item;
    else this.head = item;
    if (next) next.previous = item;
    else this.tail = item;
    this.count++;
  }
}
