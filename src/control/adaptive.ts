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

const ON_TARGET = 0.95;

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
    if (reading) return (this.sent = this.pace(reading, time, target!));
    return setpoint === undefined
      ? undefined
      : (this.sent = { prefetch: this.window.windowFor(setpoint), rateLimit: setpoint });
  }

  private pace(reading: Reading, time: number, setpoint: number): Order {
    const { window } = this;
    const { measured } = reading;
    const { flow, stuck } = this.flowOf(reading, time);
    if (!stuck) window.observe(flow, measured >= ON_TARGET * (this.sent?.rateLimit ?? 0));
    const wanted = window.windowFor(setpoint);
    return {
      prefetch: this.limit(stuck ? Math.min(wanted, flow.prefetch) : wanted),
      rateLimit: setpoint,
      control: { setpoint, measured, error: setpoint - measured },
      held: (setpoint && stuck) || (window.full ? 'the work cannot go faster' : undefined),
    };
  }

  private seek(reading: Reading, time: number): Order {
    const { flow, stuck } = this.flowOf(reading, time);
    const prefetch = stuck ? this.search.retreat(flow.prefetch) : this.search.next(flow);
    return { prefetch: this.limit(prefetch), rateLimit: null, held: stuck };
  }

  /** A larger window releases more at once, which is no work done. Taken for that, it would flood a stalled service. */
  private flowOf(reading: Reading, time: number): { flow: Flow; stuck?: string } {
    const { before } = this;
    const { inFlight = 0, latency = 0, prefetch = this.sent?.prefetch ?? this.options.min } = reading.consumer ?? {};
    this.before = { time, inFlight };
    const seconds = before ? (time - before.time) / 1000 : 0;
    const growth = before && seconds > 0 ? (inFlight - before.inFlight) / seconds : 0;
    const rate = Math.min(reading.measured - growth, 2 * reading.measured);
    const stuck = obstacle(reading) ?? (rate > 0.1 * reading.measured ? undefined : 'nothing is getting through');
    return { flow: { rate, prefetch: Math.max(1, prefetch), latency: latency / 1000 }, stuck };
  }

  private limit(prefetch: number): number {
    return clamp(Math.round(prefetch), this.options.min, this.options.max);
  }
}
