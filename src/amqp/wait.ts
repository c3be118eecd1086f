/** Enough for a healthy broker to answer a close, and well within the 15 s that Node-RED gives a node to stop. */
const CLOSE_TIMEOUT_MS = 2000;

/** Waits for a step that may fail, or never end if the broker is frozen. */
export function waitAtMost(step: Promise<unknown> | undefined, milliseconds = CLOSE_TIMEOUT_MS): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    const done = (): void => resolve(clearTimeout(timer));
    Promise.resolve(step).then(done, done);
  });
}
