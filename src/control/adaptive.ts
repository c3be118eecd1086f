import type { Control } from '../messages';
import { clamp } from '../values';
import { AcceptedLimit, type Quota, type ServiceState } from './accepted/accepted-limit';
import { whyRateCannotRise, type ControllerInput, type Measurement } from './input';
import { KneeSearch } from './knee-search';
import { NO_SETPOINT } from './loop';
import { PacedWindow } from './paced-window';
import type { PrefetchRange, Throughput } from './window';

export interface AdaptiveOptions extends PrefetchRange {
  goal: 'rate' | 'throughput' | 'accepted';
  setpoint?: number;
}

/** The limits for a consumer, and the details for the status. */
export interface Pacing {
  /** It is absent if the consumer should keep its own prefetch. */
  prefetch?: number;
  rateLimit: number | null;
  /** Seconds until the next sample is wanted. */
  nextSample?: number;
  control?: Control;
  /** Why the prefetch was kept from rising. */
  held?: string;
  service?: ServiceState;
}

/** A rate counts as reached when the measured rate is at least this share of it. */
const ON_TARGET = 0.95;

const NO_RESULTS = "wire a RabbitMQ consumer's second output here: this goal learns from the results in its samples";

/** A controller that needs no gains: it paces a consumer at a setpoint, at its full throughput, or as a service accepts. */
export class Adaptive {
  setpoint: number | undefined;
  private window: PacedWindow;
  private search: KneeSearch;
  private accepted = new AcceptedLimit();
  private sent: Pacing | undefined;
  private before: { time: number; inFlight: number } | undefined;

  constructor(private readonly options: AdaptiveOptions) {
    this.setpoint = options.setpoint;
    this.window = new PacedWindow(options);
    this.search = new KneeSearch(options);
  }

  get quota(): Quota | undefined {
    return this.accepted.quota;
  }

  /** Starts from what an earlier run found. */
  resume(quota: Quota): void {
    this.accepted = new AcceptedLimit(quota);
  }

  /** The limits for a consumer that has just started. Without a setpoint there are none, and the consumer waits. */
  opening(): Pacing | undefined {
    const { setpoint, sent } = this;
    if (this.options.goal === 'accepted') return this.limitCalls();
    if (this.options.goal === 'throughput') return { prefetch: sent?.prefetch, rateLimit: null };
    if (setpoint === undefined) return undefined;
    return (this.sent = { prefetch: this.window.windowFor(setpoint), rateLimit: setpoint });
  }

  /** A new setpoint takes effect at once, without waiting for a sample. `time` is in milliseconds. */
  take({ reset, setpoint, measurement }: ControllerInput, time: number): Pacing | undefined {
    const { goal } = this.options;
    const target = setpoint ?? this.setpoint;
    if (target !== undefined && target < 0) throw new Error(`a rate's setpoint must be at least 0, but is ${target}`);
    if (measurement) this.check(measurement, target);
    if (reset) this.forget();
    this.setpoint = target;

    if (!measurement) return goal === 'rate' && setpoint !== undefined ? this.opening() : undefined;
    if (goal === 'rate') return (this.sent = this.pace(measurement, time, target!));
    if (goal === 'throughput') return (this.sent = this.seek(measurement, time));
    this.accepted.observe(measurement.consumer!.calls!);
    return this.limitCalls();
  }

  private check({ value, consumer }: Measurement, setpoint: number | undefined): void {
    const { goal } = this.options;
    if (value < 0) throw new Error(`a rate must be at least 0, but is ${value}`);
    if (goal === 'rate' && setpoint === undefined) throw new Error(NO_SETPOINT);
    if (goal === 'accepted' && !consumer?.calls) throw new Error(NO_RESULTS);
  }

  private forget(): void {
    this.window = new PacedWindow(this.options);
    this.search = new KneeSearch(this.options);
    this.accepted = new AcceptedLimit();
    this.sent = this.before = undefined;
  }

  private limitCalls(): Pacing {
    const { concurrency, rate, nextSample, state } = this.accepted.limits;
    return { prefetch: this.limit(concurrency), rateLimit: rate, nextSample, service: state };
  }

  private pace(measurement: Measurement, time: number, setpoint: number): Pacing {
    const { window } = this;
    const measured = measurement.value;
    const { throughput, stuck } = this.throughputOf(measurement, time);
    if (!stuck) window.observe(throughput, measured >= ON_TARGET * (this.sent?.rateLimit ?? 0));
    const wanted = window.windowFor(setpoint);
    return {
      prefetch: this.limit(stuck ? Math.min(wanted, throughput.prefetch) : wanted),
      rateLimit: setpoint,
      control: { setpoint, measured, error: setpoint - measured },
      held: (setpoint && stuck) || (window.full ? 'the work cannot go faster' : undefined),
    };
  }

  private seek(measurement: Measurement, time: number): Pacing {
    const { throughput, stuck } = this.throughputOf(measurement, time);
    const prefetch = stuck ? this.search.retreat(throughput.prefetch) : this.search.next(throughput);
    return { prefetch: this.limit(prefetch), rateLimit: null, held: stuck };
  }

  /** Measures finished messages, not released ones. A larger prefetch releases more messages even if the service is stuck. */
  private throughputOf(measurement: Measurement, time: number): { throughput: Throughput; stuck?: string } {
    const { before } = this;
    const { value: released, consumer } = measurement;
    const { inFlight = 0, latency = 0, prefetch = this.sent?.prefetch ?? this.options.min } = consumer ?? {};
    this.before = { time, inFlight };

    const seconds = before ? (time - before.time) / 1000 : 0;
    const growth = before && seconds > 0 ? (inFlight - before.inFlight) / seconds : 0;
    const rate = Math.min(released - growth, 2 * released);
    const stuck = whyRateCannotRise(measurement) ?? (rate > 0.1 * released ? undefined : 'nothing is getting through');
    return { throughput: { rate, prefetch: Math.max(1, prefetch), latency: latency / 1000 }, stuck };
  }

  private limit(prefetch: number): number {
    return clamp(Math.round(prefetch), this.options.min, this.options.max);
  }
}
