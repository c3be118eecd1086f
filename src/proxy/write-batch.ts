/** Writes are deferred for at most this many new connections, which take about 10 ms to accept. */
const MAX_DEFERRED_TURNS = 100;

export interface Writer {
  flush(): void;
}

/**
 * Collects writes, and makes them after the event loop has read all sockets. A back end or a client is then woken once
 * for many writes. Node accepts one connection in each turn of its event loop, and under full load a turn is long: of
 * 1,000 new clients, half would wait for seconds. So writes are deferred while connections arrive, which keeps the
 * turns short.
 */
export class WriteBatch {
  private due: Writer[] = [];
  private hasAccepted = false;
  private deferredTurns = 0;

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
    if (hasAccepted && this.deferredTurns++ < MAX_DEFERRED_TURNS) return void setImmediate(this.flush);

    this.due = [];
    this.deferredTurns = 0;
    for (const writer of due) writer.flush();
  };
}
