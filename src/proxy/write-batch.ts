/** For how many new connections a response is put off. They take about 10 ms to accept. */
const MAX_DEFERRED_TURNS = 100;

export interface Writer {
  flush(): void;
}

/**
 * Makes the writes that are due when all that is readable has been read. A peer is then woken once for many writes.
 *
 * Node accepts one connection for each turn of its event loop, and under full load a turn is long: of 1,000 new clients,
 * half would wait for seconds. So while connections are coming the writes wait, which keeps the turns short.
 */
export class WriteBatch {
  private due: Writer[] = [];
  private hasAccepted = false;
  private turnsPutOff = 0;

  add(writer: Writer): void {
    if (this.due.push(writer) === 1) setImmediate(this.flush);
  }

  /** A connection has been accepted, and more may be waiting. */
  accepted(): void {
    this.hasAccepted = true;
  }

  private readonly flush = (): void => {
    const { due, hasAccepted } = this;
    this.hasAccepted = false;
    if (hasAccepted && this.turnsPutOff++ < MAX_DEFERRED_TURNS) return void setImmediate(this.flush);

    this.due = [];
    this.turnsPutOff = 0;
    for (const writer of due) writer.flush();
  };
}
