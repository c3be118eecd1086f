import type { Consumer, SampleListener, SamplingOptions } from '../amqp/types';
import { Pace, type LockStep, type Speed } from './pace';
import { Random } from './random';

/** The thesis's plant at prefetch 1 to 10, pooled from its 6,300 samples: mean rate and standard deviation. */
export const THESIS_RATES = [6678, 10666, 14043, 16563, 18640, 19823, 20622, 20669, 21186, 21849];
const DEVIATION = [448, 554, 898, 733, 1256, 1327, 1583, 1314, 1760, 2645];

/** The thesis's publishers always outran its consumer, so the queue never runs dry. */
const BACKLOG = 1_000_000;

export interface SimulationOptions {
  speed: Speed;
  seed: number;
}

/** A consumer of the thesis's queue. It emits samples and no deliveries; each `start` begins the same run afresh. */
export class SimulatedConsumer implements Consumer, LockStep {
  private readonly pace: Pace;
  private random: Random;
  private prefetch: number;
  private rateLimit: number | null;
  private time = 0;

  constructor(
    private readonly simulation: SimulationOptions,
    private readonly options: SamplingOptions,
    private readonly listener: SampleListener,
  ) {
    this.prefetch = options.prefetch;
    this.rateLimit = options.rateLimit;
    this.random = new Random(simulation.seed);
    this.pace = new Pace(
      simulation.speed,
      { stepSeconds: () => options.interval, step: () => this.step(), stalled: (error) => listener.failed(error) },
      'consumer',
    );
  }

  start(): void {
    this.random = new Random(this.simulation.seed);
    this.time = Math.max(this.time, Date.now());
    this.pace.start();
  }

  stop(): void {
    this.pace.stop();
  }

  setPrefetch(prefetch: number): void {
    this.prefetch = prefetch;
  }

  setRateLimit(limit: number | null): void {
    this.rateLimit = Math.min(limit ?? Infinity, this.options.rateLimit ?? Infinity);
  }

  proceed(timestamp: number): void {
    this.pace.proceed(timestamp);
  }

  close(): Promise<void> {
    this.stop();
    return Promise.resolve();
  }

  private step(): void {
    const { prefetch } = this;
    const row = Math.min(prefetch, THESIS_RATES.length) - 1;
    const capacity = Math.max(1, THESIS_RATES[row] + DEVIATION[row] * this.random.normal());
    const rate = Math.min(capacity, this.rateLimit ?? Infinity);
    // Little's law: a paced consumer keeps only its share of the window busy, and nothing queues beyond the plateau.
    const window = rate < capacity ? row + 1 : prefetch;
    const inFlight = Math.ceil((window * rate) / capacity);
    const timestamp = (this.time += this.options.interval * 1000);
    this.pace.expect(timestamp);
    this.listener.sample({
      payload: rate,
      timestamp,
      consumer: { prefetch, inFlight, backlog: BACKLOG, latency: (1000 * window) / capacity, starved: false },
    });
  }
}
