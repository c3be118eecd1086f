import type { Socket } from 'node:net';

/** How long a back end has to read a client's last bytes. */
const FLUSH_MS = 5000;

/** Joins a client to a back end after a 101. Each side's end is passed on, and a failure of either ends the other. */
export class Tunnel {
  /** When bytes last passed, either way. */
  lastActivityAt = performance.now();

  constructor(
    client: Socket,
    private readonly backend: Socket,
  ) {
    const moved = (): void => void (this.lastActivityAt = performance.now());
    backend.on('error', () => client.destroy()).on('close', () => client.end(() => client.destroy()));
    client.on('data', moved).pipe(backend);
    backend.on('data', moved).pipe(client);
  }

  close(): void {
    const { backend } = this;
    backend.setTimeout(FLUSH_MS, () => backend.destroy()).destroySoon();
  }
}
