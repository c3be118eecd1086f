import { Fifo } from '../fifo';
import type { Delivery } from './delivery';

/** The deliveries that wait for the flow. One with a key waits until all before it with that key are settled. */
export class ReleaseQueue {
  /** How many wait behind another with their key. */
  blocked = 0;
  private readonly ready = new Fifo<Delivery>();
  /** By key, those behind the one whose turn it is. */
  private readonly followers = new Map<string, Fifo<Delivery>>();
  private readonly failingKeys = new Set<string>();

  /** How many could be released now. */
  get available(): number {
    return this.ready.length;
  }

  /** How many of the blocked wait behind one that has failed. */
  get blockedByFailures(): number {
    let count = 0;
    for (const key of this.failingKeys) count += this.followers.get(key)!.length;
    return count;
  }

  add(delivery: Delivery): void {
    const { key } = delivery;
    const followers = key === undefined ? undefined : this.followers.get(key);
    if (followers) {
      followers.push(delivery);
      this.blocked++;
      return;
    }
    if (key !== undefined) this.followers.set(key, new Fifo());
    this.ready.push(delivery);
  }

  /** Puts back, first in line, a delivery that was taken. */
  putBack(delivery: Delivery): void {
    this.ready.unshift(delivery);
  }

  take(): Delivery {
    return this.ready.shift()!;
  }

  /** The newest that has never failed, or else the first: bad messages in a row must not pass for a service that is down. */
  takeProbe(): Delivery {
    const all: Delivery[] = [];
    while (this.ready.length) all.push(this.take());
    const probe = all.findLast((delivery) => !delivery.hasFailed) ?? all[0];
    for (const delivery of all) if (delivery !== probe) this.ready.push(delivery);
    return probe;
  }

  /** A delivery that was taken has failed. Its key counts as failing until one succeeds. */
  failed({ key }: Delivery): void {
    if (key !== undefined) this.failingKeys.add(key);
  }

  /** A delivery that was taken is settled, and the next with its key may go. */
  settled({ key }: Delivery, succeeded: boolean): void {
    if (key === undefined) return;
    const next = this.followers.get(key)!.shift();
    if (succeeded || !next) this.failingKeys.delete(key);
    if (!next) return void this.followers.delete(key);
    this.blocked--;
    this.ready.push(next);
  }
}
