/**
 * The window of a consumer that takes over from another. The messages of earlier consumers stay unacked and do not count
 * against the new window, so the broker's count can reach
 *
 *     reach = window + earlier.
 *
 * The new window is therefore target − held, at least 1, and is topped up in the same way as earlier messages settle.
 * That is exact, but would never end in a busy flow. Once the flow is seen to move, one last consumer takes the whole
 * target; the surplus, under one window, waits in the line and is gone when the messages before it are.
 */

/** The flow is busy after this many settlements more than a window, with no longer gap between them. */
const BUSY = { count: 100, gapMs: 50 };

/** The counts from which the next window follows. Times are milliseconds, and are passed in. */
export class WindowPlanner {
  /** That of the present consumer. */
  window = 0;
  /** The unsettled messages that came through the present consumer. */
  current = 0;
  /** Messages that have both arrived and been settled since the target changed. */
  turnover = 0;
  private streak = 0;
  private sentAt = 0;

  /** So many settlements have gone to the broker. */
  sent(count: number, now: number): void {
    this.streak = count + (now - this.sentAt < BUSY.gapMs ? this.streak : 0);
    this.sentAt = now;
  }

  /**
   * The window of the consumer that should take over, if one should. `held` counts the unsettled messages and `unsent`
   * the settlements that the broker has yet to hear of. A change that is not `urgent` can wait for more to join it.
   */
  next(target: number, held: number, unsent: number, now: number): { window: number; urgent: boolean } | undefined {
    const { window, current } = this;
    const shortfall = target - (window + held - current);
    if (window === target || shortfall === 0) return undefined;

    const exact = Math.max(1, target - held);
    if (shortfall < 0) {
      const full = current === window && !unsent;
      return window === 1 || full ? undefined : { window: exact, urgent: true };
    }

    const busy = this.streak >= target + BUSY.count && now - this.sentAt < BUSY.gapMs;
    if (busy || this.turnover >= 2 * target) return { window: target, urgent: true };
    return { window: exact, urgent: shortfall >= target / 4 };
  }
}
