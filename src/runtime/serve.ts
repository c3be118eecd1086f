/** The worker's side of a `Thread`. */
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { isRecord, reasonOf } from '../values';
import type { Call, WorkerMessage } from './thread-protocol';

const transfers = new WeakMap<object, ArrayBuffer[]>();

/** Marks a result whose buffers are to be moved to the caller rather than copied. */
export function transferring<Result extends object>(result: Result, buffers: ArrayBufferLike[]): Result {
  transfers.set(result, buffers as ArrayBuffer[]);
  return result;
}

/** Ends the worker as an uncaught error would. Every call under way fails with it, and the next starts a new worker. */
export function crash(error: unknown): Promise<never> {
  return new Promise(() =>
    queueMicrotask(() => {
      throw error;
    }),
  );
}

/**
 * Answers calls with the methods of what `create` returns. Calls begin in the order in which they were made. `emit`
 * reaches the thread's `onEvent`.
 */
export function serve<Data = undefined, Event = never>(
  create: (data: Data, emit: (event: Event) => void) => object | Promise<object>,
): void {
  const port = parentPort as MessagePort;
  const post = (message: WorkerMessage, buffers?: ArrayBuffer[]): void => port.postMessage(message, buffers);

  const answer = async (service: object, { id, method, parameters }: Call): Promise<void> => {
    try {
      const result = await (service as Record<string, (...given: unknown[]) => unknown>)[method](...parameters);
      post({ id, result }, transfers.get(result as object));
    } catch (error) {
      // An AggregateError from a failed connection has a code and no message.
      post({ id, error: reasonOf(error) || String(isRecord(error) && error.code) });
    }
  };

  Promise.resolve(create(workerData as Data, (event) => post({ event }))).then(
    (service) => port.on('message', (call: Call) => void answer(service, call)),
    crash,
  );
}
