/** Calls to a worker thread. The worker's file passes its methods to `serve`. */
import { Worker, type ResourceLimits } from 'node:worker_threads';
import { reasonOf } from '../values';
import type { Call, WorkerMessage } from './thread-protocol';

export type ParametersOf<Method> = Method extends (...parameters: infer Given) => unknown ? Given : never;
export type ResultOf<Method> = Method extends (...parameters: never[]) => infer Result ? Awaited<Result> : never;

export interface ThreadOptions<Event> {
  /** Returns the data for `serve`. It is called each time a worker starts. */
  data?: () => unknown;
  onEvent?: (event: Event) => void;
  /** The worker has ended by itself. */
  onCrash?: (reason: string) => void;
  /** Discards what the worker prints. */
  silent?: boolean;
  resourceLimits?: ResourceLimits;
}

export interface CallOptions {
  /** Aborting ends the worker, because nothing else can stop a computation. The worker's other calls fail too. */
  signal?: AbortSignal;
  transfer?: ArrayBuffer[];
}

/** A worker that starts when it is called, also after it has ended. While it is idle, it does not keep the process alive. */
export class Thread<Service, Event = never> {
  private readonly pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  private worker: Worker | undefined;
  private calls = 0;

  constructor(
    private readonly file: string,
    private readonly options: ThreadOptions<Event> = {},
  ) {}

  get running(): boolean {
    return this.worker !== undefined;
  }

  async call<Name extends keyof Service & string>(
    method: Name,
    parameters: ParametersOf<Service[Name]>,
    { signal, transfer }: CallOptions = {},
  ): Promise<ResultOf<Service[Name]>> {
    signal?.throwIfAborted();
    const id = this.calls++;
    const worker = (this.worker ??= this.spawn());
    const abort = (): void => void this.terminate(reasonOf(signal?.reason));
    try {
      worker.postMessage({ id, method, parameters } satisfies Call, transfer);
      worker.ref();
      signal?.addEventListener('abort', abort);
      return await new Promise((resolve, reject) => this.pending.set(id, { resolve, reject }));
    } finally {
      signal?.removeEventListener('abort', abort);
      this.pending.delete(id);
      if (!this.pending.size) worker.unref();
    }
  }

  /** Ends the worker. Calls under way fail with `reason`. */
  async terminate(reason = 'its thread was ended'): Promise<void> {
    const { worker } = this;
    this.detach(reason);
    await worker?.terminate();
  }

  private spawn(): Worker {
    const { data, silent, resourceLimits, onCrash } = this.options;
    const worker = new Worker(this.file, { workerData: data?.(), stdout: silent, stderr: silent, resourceLimits });
    if (silent) for (const stream of [worker.stdout, worker.stderr]) stream.resume();
    const crashed = (reason: string): void => {
      if (worker !== this.worker) return;
      this.detach(reason);
      onCrash?.(reason);
    };
    return worker
      .on('message', (message: WorkerMessage) => worker === this.worker && this.receive(message))
      .on('error', (error) => crashed(reasonOf(error)))
      .on('exit', () => crashed('its thread has stopped'));
  }

  private receive(message: WorkerMessage): void {
    if ('event' in message) this.options.onEvent?.(message.event as Event);
    else if ('error' in message) this.pending.get(message.id)?.reject(new Error(message.error));
    else this.pending.get(message.id)?.resolve(message.result);
  }

  private detach(reason: string): void {
    this.worker = undefined;
    for (const call of this.pending.values()) call.reject(new Error(reason));
    this.pending.clear();
  }
}

/** Gives `use` a thread that ends with it, so that what the worker loads does not stay in memory. */
export async function withThread<Service, Result, Event = never>(
  file: string,
  use: (thread: Thread<Service, Event>) => Promise<Result>,
  options?: ThreadOptions<Event>,
): Promise<Result> {
  const thread = new Thread<Service, Event>(file, options);
  try {
    return await use(thread);
  } finally {
    await thread.terminate();
  }
}
