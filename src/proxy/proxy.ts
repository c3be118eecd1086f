import { EventEmitter } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Backend, Router } from '../fleet/router';
import { reasonOf } from '../values';
import { TOTALS, type Command, type Notice, type ProxySettings, type Statistics, type WorkerData } from './types';

/** How long requests in flight may go on after the proxy has closed. */
const GRACE_MS = 30_000;
const FIRST_RESTART_MS = 100;
const LONGEST_RESTART_MS = 10_000;

interface Events {
  listening: [];
  failed: [reason: string];
  statistics: [Statistics];
  routed: [];
}

/** The proxy as Node-RED's thread sees it. It keeps a worker running, and no request passes through here. */
export class ReverseProxy extends EventEmitter<Events> implements Router {
  backends: Backend[] = [];
  /** Only the worker writes here. It outlives a worker that dies, so the totals never fall. */
  private readonly shared = new Float64Array(new SharedArrayBuffer(3 * Float64Array.BYTES_PER_ELEMENT));
  private readonly pending = new Map<number, () => void>();
  private tickets = 0;
  private worker: Worker | undefined;
  private restart: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private settings: ProxySettings) {
    super();
    this.spawn(FIRST_RESTART_MS);
  }

  configure(settings: ProxySettings): void {
    this.settings = settings;
    this.post({ kind: 'configure', settings });
  }

  route(backends: Backend[]): void {
    this.backends = backends.map(({ id, url }) => ({ id, url }));
    this.post({ kind: 'route', backends: this.backends });
    this.emit('routed');
  }

  drained(id: string): Promise<void> {
    return this.ask((ticket) => ({ kind: 'drain', id, ticket }));
  }

  totals(): ReturnType<Router['totals']> {
    const { shared } = this;
    const served = shared[TOTALS.served];
    return {
      offered: shared[TOTALS.offered],
      served,
      failed: 0,
      milliseconds: shared[TOTALS.milliseconds],
      requestSeconds: 0,
    };
  }

  get url(): string {
    return `http://${this.settings.host}:${this.settings.port}`;
  }

  occupancy(): ReturnType<Router['occupancy']> {
    return { waiting: 0, streams: 0 };
  }

  outcomes(): ReturnType<Router['outcomes']> {
    return { served: 0, failed: 0 };
  }

  onEvent(): () => void {
    return () => {};
  }

  /** Resolves when the port is free. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.restart);
    this.worker?.ref();
    await this.ask((ticket) => ({ kind: 'close', ticket }));
    this.worker?.unref();
    setTimeout(() => void this.worker?.terminate(), GRACE_MS).unref();
  }

  private post(command: Command): void {
    this.worker?.postMessage(command);
  }

  /** With no worker nothing is in flight, so its death answers every question. */
  private ask(command: (ticket: number) => Command): Promise<void> {
    if (!this.worker) return Promise.resolve();
    const ticket = this.tickets++;
    this.post(command(ticket));
    return new Promise((resolve) => this.pending.set(ticket, resolve));
  }

  private spawn(restartMs: number): void {
    const workerData: WorkerData = { settings: this.settings, backends: this.backends, totals: this.shared };
    const started = performance.now();
    let cause = 'it was ended';
    this.worker = new Worker(require.resolve('./worker'), { workerData })
      .on('message', (notice: Notice) => this.hear(notice))
      .on('error', (error) => (cause = reasonOf(error)))
      .on('exit', () => {
        this.worker = undefined;
        for (const ticket of this.pending.keys()) this.hear({ kind: 'done', ticket });
        if (this.closed) return;
        const delay = performance.now() - started > LONGEST_RESTART_MS ? FIRST_RESTART_MS : restartMs;
        this.restart = setTimeout(() => this.spawn(Math.min(2 * delay, LONGEST_RESTART_MS)), delay).unref();
        this.emit('failed', `the proxy's thread stopped and is being restarted: ${cause}`);
      });
    this.worker.unref();
  }

  private hear(notice: Notice): void {
    switch (notice.kind) {
      case 'listening':
        return void this.emit('listening');
      case 'failed':
        return void this.emit('failed', notice.reason);
      case 'statistics':
        return void this.emit('statistics', notice.statistics);
      case 'done':
        this.pending.get(notice.ticket)?.();
        this.pending.delete(notice.ticket);
    }
  }
}
