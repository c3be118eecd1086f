/** Runs steps one at a time, in the order in which they were given. A step that fails does not stop the next. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  run<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    const result = this.last.then(step);
    // Keeping the result here would keep it in memory until the next step.
    this.last = Promise.allSettled([result]).then(() => {});
    return result;
  }
}
