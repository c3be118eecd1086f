import { WakeTimer } from '../../src/runtime/wake-timer';

/** A timer for each topic. So the work at one topic's deadline does not grow with the number of topics. */
export class TopicTimers {
  private readonly timers = new Map<string, WakeTimer>();
  private isStopped = false;

  constructor(private readonly wake: (topic: string) => void) {}

  /** Calls `wake` for the topic no later than `time`, on the clock of `performance.now`. The call may come earlier. */
  wakeBy(topic: string, time: number): void {
    if (this.isStopped || time === Infinity) return;
    const timer =
      this.timers.get(topic) ??
      new WakeTimer(() => {
        this.timers.delete(topic);
        this.wake(topic);
      });
    this.timers.set(topic, timer);
    timer.wakeBy(time);
  }

  stop(): void {
    this.isStopped = true;
    for (const timer of this.timers.values()) timer.stop();
  }
}
