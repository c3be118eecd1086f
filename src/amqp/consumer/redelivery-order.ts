/**
 * Keeps the order of a quorum queue while returned messages are exchanged for copies.
 *
 * A quorum queue drops a message that has returned too often, so each returned message is exchanged for a copy in the
 * queue of copies. Copies can return too, and a new copy can only go to the end of that queue. The rule is therefore:
 *
 * **Each copy has a generation, and only one generation is passed on.** When a copy has returned, all copies of its
 * generation are copied to the next one, in the order in which they arrive. Every generation is thus in the right order,
 * wherever an interruption falls. An interruption can only repeat messages.
 *
 * For example, an interruption leaves `3 4 1' 2'`, where `'` marks generation 1. The next session copies 3 and 4, which
 * gives `1' 2' 3' 4'`. If 1' has returned as well, it goes on to `1" 2" 3" 4"`.
 *
 * The messages of the consumer's own queue are newer than all copies, so they wait for the copies.
 */

export interface Ordered {
  readonly hasReturned: boolean;
  readonly generation: number;
}

export interface OrderActions<Item> {
  /** Publishes a copy and then acks the item. Copies are published in the order of the calls. */
  exchange(item: Item, generation: number): Promise<void>;
  pass(item: Item): void;
  /** No exchange is under way any more, so a `poll` may end the wait. */
  exchanged(): void;
}

export class RedeliveryOrder<Item extends Ordered> {
  /** The generation that is passed on. */
  private generation: number | undefined;
  /** All older generations have been copied to it, so newer messages may be added. */
  private isComplete = false;
  private expectsCopies = true;
  /** Messages of the consumer's own queue, and those of them that still have to be exchanged. */
  private readonly waiting = new Set<Item>();
  private readonly returned: Item[] = [];
  /** Set once the broker has refused a copy. The copies that arrive from then on are passed on as they are. */
  private unexchanged: Item[] | undefined;
  private readonly exchanges = { begun: 0, ended: 0 };

  constructor(private readonly actions: OrderActions<Item>) {}

  get waitingCount(): number {
    return this.waiting.size;
  }

  /** Returned messages of the consumer's own queue wait for their turn to be exchanged. */
  get holdsReturned(): boolean {
    return this.returned.length > 0;
  }

  receivedMessage(item: Item): void {
    if (!item.hasReturned && !this.expectsCopies) return this.actions.pass(item);
    this.expectsCopies = true;
    this.waiting.add(item);
    if (item.hasReturned) this.returned.push(item);
    if (this.isComplete) this.exchangeReturned();
  }

  receivedCopy(item: Item): void {
    if (this.unexchanged) return void this.unexchanged.push(item);
    // The first copy may be the rest of a generation that an earlier session had begun to copy.
    const isOutdated = item.hasReturned || this.generation === undefined;
    this.generation = Math.max(this.generation ?? 0, item.generation + (isOutdated ? 1 : 0));
    if (item.generation < this.generation) {
      if (isOutdated) this.isComplete = false;
      return this.exchange(item, item.generation + 1);
    }
    this.isComplete = true;
    this.exchangeReturned();
    this.actions.pass(item);
  }

  /** `hasAllCopies` asks the broker whether every copy that is in the queue of copies has arrived. */
  async poll(hasAllCopies: () => Promise<boolean>): Promise<void> {
    const { actions, exchanges } = this;
    const endedBefore = exchanges.ended;
    // A copy also fails when the network is cut. It counts as refused only if the broker answers after the failure.
    const wasRefused = this.unexchanged !== undefined;
    const hasAll = await hasAllCopies();
    if (this.unexchanged && !wasRefused) return;
    // A higher generation was copied earlier, so its messages are older.
    const unexchanged = this.unexchanged?.splice(0).sort((one, other) => other.generation - one.generation);
    for (const item of unexchanged ?? []) actions.pass(item);
    if (!hasAll || exchanges.begun > endedBefore) return;

    this.isComplete = true;
    this.exchangeReturned();
    if (exchanges.begun > endedBefore) return;
    const waiting = [...this.waiting];
    this.waiting.clear();
    this.expectsCopies = false;
    this.unexchanged = undefined;
    for (const item of waiting) actions.pass(item);
  }

  private exchangeReturned(): void {
    for (const item of this.returned.splice(0)) {
      if (!this.unexchanged) this.exchange(item, (this.generation ??= 0));
    }
  }

  private exchange(item: Item, generation: number): void {
    const { actions, exchanges } = this;
    exchanges.begun++;
    void actions
      .exchange(item, generation)
      .then(
        () => this.waiting.delete(item),
        () => {
          this.unexchanged ??= [];
          if (!this.waiting.has(item)) this.unexchanged.push(item);
        },
      )
      .then(() => ++exchanges.ended === exchanges.begun && actions.exchanged());
  }
}
