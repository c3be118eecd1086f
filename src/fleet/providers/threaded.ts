import { Worker } from 'node:worker_threads';
import { reasonOf } from '../../values';
import type { Instance, Provider, Reading } from '../types';
import type { AwsOptions } from './aws';
import type { DockerOptions } from './docker';
import type { KubernetesOptions } from './kubernetes';

export type Remote =
  | { kind: 'docker'; options: DockerOptions }
  | { kind: 'kubernetes'; options: KubernetesOptions }
  | { kind: 'aws'; options: AwsOptions };

/** A provider as it runs in the thread. It needs no signals: a call is cancelled by ending the thread. */
export interface Service {
  list(): Promise<Instance[]>;
  create(count: number): Promise<void>;
  remove(id: string, graceSeconds: number): Promise<void>;
  measure(ids: string[]): Promise<Reading[]>;
  /** The fleet has been deleted from the flows. */
  dissolve?(): Promise<void>;
}

type Method = keyof Service;

export interface Request {
  ticket: number;
  method: Method;
  parameters: unknown[];
}

export interface Reply {
  ticket: number;
  result?: unknown;
  error?: string;
}

const POLL_SECONDS = { docker: 2, kubernetes: 5, aws: 20 };

/**
 * A provider that runs in a worker thread, which starts with the first call. Loading an SDK takes up to seconds, and
 * would hold up every flow for that long.
 */
export class ThreadedProvider implements Provider {
  readonly pollSeconds: number;
  private readonly pending = new Map<number, (reply: Omit<Reply, 'ticket'>) => void>();
  private worker: Worker | undefined;
  private tickets = 0;

  constructor(private readonly remote: Remote) {
    this.pollSeconds = POLL_SECONDS[remote.kind];
  }

  list(signal: AbortSignal): Promise<Instance[]> {
    return this.call('list', [], signal);
  }

  create(count: number, signal: AbortSignal): Promise<void> {
    return this.call('create', [count], signal);
  }

  remove(id: string, graceSeconds: number, signal: AbortSignal): Promise<void> {
    return this.call('remove', [id, graceSeconds], signal);
  }

  measure(ids: string[], signal: AbortSignal): Promise<Reading[]> {
    return this.call('measure', [ids], signal);
  }

  async close(removed: boolean): Promise<void> {
    try {
      if (this.worker && removed) await this.call('dissolve', []);
    } finally {
      await this.worker?.terminate();
    }
  }

  /** A call that is given up ends the thread, and the next call starts another. */
  private call<Result>(method: Method, parameters: unknown[], signal?: AbortSignal): Promise<Result> {
    const ticket = this.tickets++;
    const worker = (this.worker ??= this.spawn());
    const abort = (): void => {
      this.dismiss(worker, 'an earlier call to the provider got no answer');
      void worker.terminate();
    };
    signal?.addEventListener('abort', abort);
    worker.postMessage({ ticket, method, parameters } satisfies Request);
    return new Promise((resolve, reject) => {
      this.pending.set(ticket, ({ result, error }) => {
        this.pending.delete(ticket);
        signal?.removeEventListener('abort', abort);
        if (error === undefined) resolve(result as Result);
        else reject(new Error(error));
      });
    });
  }

  private spawn(): Worker {
    const worker: Worker = new Worker(require.resolve('./worker'), { workerData: this.remote })
      .on('message', (reply: Reply) => this.pending.get(reply.ticket)?.(reply))
      .on('error', (error) => this.dismiss(worker, reasonOf(error)))
      .on('exit', () => this.dismiss(worker, "the provider's thread has stopped"));
    return worker;
  }

  private dismiss(worker: Worker, error: string): void {
    if (worker !== this.worker) return;
    this.worker = undefined;
    for (const settle of this.pending.values()) settle({ error });
  }
}
