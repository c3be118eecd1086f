/** How fast simulated time runs: so many times real time, or as fast as the loop answers. */
export type Speed = number | 'lockstep';

/** Real seconds that a plant in lock step waits for the answer to a sample. */
const ANSWER_TIMEOUT_SECONDS = 5;

/** How the node that ends a loop paces a simulated plant. */
export interface LockStep {
  /** The loop has acted on the sample of this time. A plant in lock step now advances. */
  proceed(timestamp: number): void;
}

export interface SteppedPlant {
  /** Simulated seconds in one step. */
  stepSeconds(): number;
  /** Advances one step and emits its sample, if it has one. Calls `pace.expect` first when it does. */
  step(): void;
  /** The run has stopped because a sample went unanswered. */
  stalled(error: Error): void;
}

/** Steps a simulated plant, one step for each turn of the event loop at most. */
export class Pace implements LockStep {
  private cancel: (() => void) | undefined;
  private expected: number | undefined;
  private due = 0;
  private running = false;

  constructor(
    private readonly speed: Speed,
    private readonly plant: SteppedPlant,
    /** The node that must receive the answer, for the error message. */
    private readonly answerer: string,
  ) {}

  start(): void {
    this.stop();
    this.running = true;
    this.due = performance.now();
    this.schedule();
  }

  stop(): void {
    this.cancel?.();
    this.cancel = this.expected = undefined;
    this.running = false;
  }

  /** In lock step, holds the plant until the sample of this time is answered. */
  expect(timestamp: number): void {
    if (this.speed !== 'lockstep') return;
    this.expected = timestamp;
    this.after(ANSWER_TIMEOUT_SECONDS * 1000, () => {
      this.stop();
      this.plant.stalled(
        new Error(
          `run stopped: no answer to a sample in ${ANSWER_TIMEOUT_SECONDS} s. In lock step, wire the loop back to the ${this.answerer}`,
        ),
      );
    });
  }

  proceed(timestamp: number): void {
    if (timestamp !== this.expected) return;
    this.expected = undefined;
    this.schedule();
  }

  private schedule(): void {
    const now = performance.now();
    // A plant that has fallen behind carries on from now; it does not race to catch up.
    this.due =
      this.speed === 'lockstep' ? now : Math.max(now, this.due + (this.plant.stepSeconds() * 1000) / this.speed);
    this.after(this.due - now, () => {
      this.cancel = undefined;
      this.plant.step();
      if (this.running && !this.cancel) this.schedule();
    });
  }

  private after(milliseconds: number, action: () => void): void {
    this.cancel?.();
    if (milliseconds > 0) {
      const timer = setTimeout(action, milliseconds);
      this.cancel = () => clearTimeout(timer);
    } else {
      const immediate = setImmediate(action);
      this.cancel = () => clearImmediate(immediate);
    }
  }
}
