import { Fifo } from '../fifo';

/** Runs steps one after another: at once, unless an earlier one has returned a promise that is still pending. */
export class InOrder {
  private readonly waiting = new Fifo<() => void | Promise<void>>();
  private busy = false;

  /** A step must neither throw nor reject. */
  run(step: () => void | Promise<void>): void {
    if (this.busy) this.waiting.push(step);
    else this.begin(step);
  }

  private begin(step: () => void | Promise<void>): void {
    const pending = step();
    if (!pending) return;
    this.busy = true;
    void pending.then(() => {
      this.busy = false;
      while (!this.busy && this.waiting.length) this.begin(this.waiting.shift()!);
    });
  }
}
