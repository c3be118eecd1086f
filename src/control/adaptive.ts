import type { Control } from '../messages';
import { clamp } from '../values';
import { obstacle, type Input, type Reading } from './input';
import { KneeSearch } from './knee-search';
import { NO_SETPOINT } from './loop';
import { PacedWindow } from './paced-window';
import type { Flow, Limits } from './window';

export interface AdaptiveOptions extends Limits {
  goal: 'rate' | 'throughput';
  setpoint?: number;
}

export interface Order {
  prefetch: number;
  rateLimit: number | null;
  control?: Control;
  /** Why the prefetch was kept from rising. */
  held?: string;
}

/** A controller that needs no gains: it paces a consumer at a setpoint, or seeks its full throughput. */
export class Adaptive {
  setpoint: number | undefined;
  private window: PacedWindow;
  private search: KneeSearch;
  private sent: Order | undefined;
  private before: { time: number; inFlight: number } | undefined;

  constructor(private readonly options: AdaptiveOptions) {
    this.setpoint = options.setpoint;
    [this.window, this.search] = [new PacedWindow(options), new KneeSearch(options)];
  }

  /** A new setpoint takes effect at once, without waiting for a sample. `time` is in milliseconds. */
  take({ reset, setpoint, reading }: Input, time: number): Order | undefined {
    const { options } = this;
    const target = setpoint ?? this.setpoint;
    if (target !== undefined && target < 0) throw new Error(`a rate's setpoint must be at least 0, but is ${target}`);
    if (reading && reading.measured < 0) throw new Error(`a rate must be at least 0, but is ${reading.measured}`);
    if (reading && options.goal === 'rate' && target === undefined) throw new Error(NO_SETPOINT);
    if (reset) {
      [this.window, this.search] = [new PacedWindow(options), new KneeSearch(options)];
      this.sent = this.before = undefined;
    }
    this.setpoint = target;
    if (options.goal === 'throughput') return reading && (this.sent = this.seek(reading, time));
    if (reading) return (this.sent = this.pace(reading, target!));
    return setpoint === undefined
      ? undefined
      : (this.sent = { prefetch: this.window.windowFor(setpoint), rateLimit: setpoint });
  }

  private pace(reading: Reading, setpoint: number): Order {
    const { window } = this;
    const flow = this.flowOf(reading);
    const stuck = obstacle(reading) ?? (flow.rate ? undefined : 'nothing is getting through');
    if (!stuck) window.observe(flow, this.sent?.rateLimit ?? undefined);
    const wanted = window.windowFor(setpoint);
    return {
      prefetch: this.limit(stuck ? Math.min(wanted, flow.prefetch) : wanted),
      rateLimit: setpoint,
      control: { setpoint, measured: flow.rate, error: setpoint - flow.rate },
      held: (setpoint && stuck) || (window.full ? 'the work cannot go faster' : undefined),
    };
  }

  private seek(reading: Reading, time: number): Order {
    const { before, search } = this;
    const flow = this.flowOf(reading);
    const inFlight = reading.consumer?.inFlight ?? 0;
    this.before = { time, inFlight };
    // A larger window releases more at once, which is no work done.
    const growth = before && time > before.time ? (1000 * (inFlight - before.inFlight)) / (time - before.time) : 0;
    const rate = clamp(flow.rate - growth, flow.rate / 2, 2 * flow.rate);
    const held = obstacle(reading) ?? (rate ? undefined : 'nothing is getting through');
    return {
      prefetch: this.limit(held ? search.retreat(flow.prefetch) : search.next({ ...flow, rate })),
      rateLimit: null,
      held,
    };
  }

  private flowOf({ measured, consumer }: Reading): Flow {
    const prefetch = Math.max(1, consumer?.prefetch ?? this.sent?.prefetch ?? this.options.min);
    return { rate: measured, prefetch, latency: (consumer?.latency ?? 0) / 1000 };
  }

  private limit(prefetch: number): number {
    return clamp(Math.round(prefetch), this.options.min, this.options.max);
  }
}
