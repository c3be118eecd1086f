import { setMaxListeners } from 'node:events';
import { briefSeconds } from '../values';

/** Seconds that a provider may take over a call that starts or stops nothing. */
export const CALL_SECONDS = 30;

/** Calls that are given up after a time, or all at once. */
export class ProviderCalls {
  private readonly closing = new AbortController();

  constructor() {
    setMaxListeners(0, this.closing.signal);
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  async within<Result>(seconds: number, action: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    this.closing.signal.throwIfAborted();
    const call = new AbortController();
    const abort = (): void => call.abort(new Error(`the provider did not answer in ${briefSeconds(seconds)}`));
    const timer = setTimeout(abort, seconds * 1000);
    this.closing.signal.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => {
        call.signal.onabort = () => reject(call.signal.reason as Error);
        action(call.signal).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      this.closing.signal.removeEventListener('abort', abort);
    }
  }

  close(): void {
    this.closing.abort();
  }
}
