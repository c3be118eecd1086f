import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 50;

/** Whether `holds` became true before the timeout and before the signal. */
export async function until(holds: () => boolean, milliseconds: number, signal: AbortSignal): Promise<boolean> {
  const deadline = performance.now() + milliseconds;
  while (!signal.aborted && performance.now() < deadline) {
    if (holds()) return true;
    await sleep(POLL_MS);
  }
  return false;
}
