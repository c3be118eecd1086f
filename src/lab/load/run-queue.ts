const MAX_WAITING = 100;

/** Plays runs one after another. */
export class RunQueue {
  private stopping = new AbortController();
  private last: Promise<unknown> = Promise.resolve();
  private length = 0;

  /** Resolves when the run has ended, been stopped, or been dropped before its turn. */
  add(play: (signal: AbortSignal) => Promise<void>): Promise<void> {
    if (this.length >= MAX_WAITING) throw new Error(`Send stop, or wait: ${MAX_WAITING} runs are waiting already`);
    this.length++;
    const { signal } = this.stopping;
    const run = this.last
      .then(() => (signal.aborted ? undefined : play(signal)))
      .catch((error: Error) => (signal.aborted ? undefined : Promise.reject(error)))
      .finally(() => this.length--);
    this.last = run.catch(() => {});
    return run;
  }

  /** Ends the run that plays and drops those that wait. Resolves when it has ended. */
  async stop(): Promise<void> {
    this.stopping.abort();
    this.stopping = new AbortController();
    await this.last;
  }
}
