/** Writes are deferred for at most this many new connections, which take about 10 ms to accept. */
const MAX_DEFERRED_TURNS = 100;

/** Node reads 64 kB at a time. Writing 1 MB at once costs about a fifth less CPU time than writing each read. */
const MAX_WRITE_BYTES = 2 ** 20;
/** A slow client keeps its last write in memory, so the writes are smaller when there are many clients. */
const SHARED_WRITE_BYTES = 32 * MAX_WRITE_BYTES;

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

  constructor(private readonly clients: { readonly size: number }) {}

  /** How much of one response may wait for the next batch. */
  get maxBytes(): number {
    return Math.min(MAX_WRITE_BYTES, SHARED_WRITE_BYTES / this.clients.size);
  }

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
