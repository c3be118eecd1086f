/** What passes between a `Thread` and the worker that serves it. */

export interface Call {
  id: number;
  method: string;
  parameters: unknown[];
}

export type WorkerMessage = { id: number; result: unknown } | { id: number; error: string } | { event: unknown };
