/** The longest delay that a timer can hold. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** One timer for many deadlines. It wakes its owner at the earliest, and the owner then asks again for those that remain. */
export class WakeTimer {
  private timer: NodeJS.Timeout | undefined;
  private at = Infinity;

  constructor(private readonly wake: () => void) {}

  /** Wakes no later than `time`, on the clock of `performance.now`. It may wake earlier. */
  wakeBy(time: number): void {
    if (time >= this.at) return;
    clearTimeout(this.timer);
    this.at = time;
    const delay = Math.min(Math.max(0, Math.ceil(time - performance.now())), MAX_DELAY_MS);
    this.timer = setTimeout(() => {
      this.at = Infinity;
      this.wake();
    }, delay);
  }

  /** It never wakes again. */
  stop(): void {
    clearTimeout(this.timer);
    this.at = -Infinity;
  }
}
