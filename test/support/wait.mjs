import { setTimeout as sleep } from 'node:timers/promises';

export { freePort } from './ports.mjs';
export { sleep };

/** Polls until `check` gives something truthy, and returns it. `what` may be a function, to describe the last state. */
export async function until(check, what = String(check), seconds = 30) {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (performance.now() > deadline)
      throw new Error(`Waited ${seconds} s for ${typeof what === 'function' ? what() : what}`);
    await sleep(10);
  }
}
