/** Runs steps one after another: at once, unless an earlier one has returned a promise that is still pending. */
export class InOrder {
  private last: Promise<void> | undefined;

  /** A step must neither throw nor reject. */
  run(step: () => void | Promise<void>): void {
    const pending = this.last ? this.last.then(step) : step();
    if (!pending) return;
    this.last = pending;
    void pending.then(() => {
      if (this.last === pending) this.last = undefined;
    });
  }
}
