export type CancelTimer = () => void;

/** The engine's only access to time. All values are milliseconds. */
export interface Clock {
  /** A monotonic time, for durations. */
  now(): number;
  /** The time since 1970, for what is shown or saved. */
  timeOfDay(): number;
  after(milliseconds: number, action: () => void): CancelTimer;
}

/** Resolves when `isDone` holds, or when the time is up. It looks every 10 ms. */
export async function waitUntil(clock: Clock, isDone: () => boolean, milliseconds: number): Promise<void> {
  const deadline = clock.now() + milliseconds;
  while (!isDone() && clock.now() < deadline) await new Promise<void>((resolve) => clock.after(10, resolve));
}
