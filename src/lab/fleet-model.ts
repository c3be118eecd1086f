import type { FleetSample, FleetState } from '../messages';
import { clamp } from '../values';
import type { Observation } from './fleet-score';
import { Random } from './random';

/** Requests that can wait at one instance. It bounds the response time of an instance that is overloaded. */
const QUEUE = 50;

export interface FleetModelOptions {
  min: number;
  max: number;
  /** Instances that are ready at the first step. */
  initial: number;
  bootSeconds: number;
  /** The load, in requests per second, that takes one instance to 100 % CPU. */
  capacity: number;
  /** Standard deviation of the load, as a fraction of it. */
  noise: number;
  seed: number;
  /** Seconds by which CPU and request readings trail the plant. Instance counts are always current. */
  metricDelay: number;
  /** Whether samples carry `fleet.requests`. */
  requests: boolean;
}

/**
 * A fleet of equal instances that share a load evenly. It does no I/O and reads no clock.
 *
 *     utilisation = load / (capacity × ready)        CPU = min(100 %, utilisation)
 *     served      = min(load, capacity × ready)      the rest is lost
 *     response    = (1 / capacity) / (1 − utilisation), an M/M/1 queue's, up to that of a full queue
 *
 * Nothing is carried from one step to the next, so it cannot show a backlog, retries or a cold cache. An instance
 * becomes ready at the first step after its boot, and leaves the moment it is removed.
 */
export class FleetModel {
  ready: number;
  /** The plant at the last step, free of any metric delay: what a score should be given. */
  actual: Required<Observation>;
  private readonly random: Random;
  /** When each booting instance will be ready, earliest first. */
  private readonly boots: number[] = [];
  /** Readings on their way to the monitor, oldest first. */
  private readonly delayed: Required<Observation>[] = [];

  constructor(private readonly options: FleetModelOptions) {
    this.ready = options.initial;
    this.random = new Random(options.seed);
    this.actual = this.observe(0, 0);
  }

  get booting(): number {
    return this.boots.length;
  }

  /** Moves on to `timestamp`, under this load. There is no sample while no instance has a reading to give. */
  step(timestamp: number, load: number): FleetSample | undefined {
    const { noise, metricDelay, requests } = this.options;
    while (this.boots.length > 0 && this.boots[0] <= timestamp) {
      this.boots.shift();
      this.ready++;
    }
    this.actual = this.observe(timestamp, noise ? Math.max(0, load * (1 + noise * this.random.normal())) : load);
    this.delayed.push(this.actual);

    let reading: Required<Observation> | undefined;
    while (this.delayed.length > 0 && this.delayed[0].timestamp + metricDelay * 1000 <= timestamp) {
      reading = this.delayed.shift();
    }
    if (!reading?.ready || !this.ready) return undefined;
    const fleet = this.state();
    if (requests) fleet.requests = reading.requests;
    return { payload: reading.cpu, timestamp, fleet };
  }

  /** Asks, at the time of the last step, for `count` instances. A smaller count cancels the newest boots first. */
  resize(count: number): void {
    const { min, max, bootSeconds } = this.options;
    const wanted = clamp(count, min, max);
    this.ready = Math.min(this.ready, wanted);
    while (this.ready + this.booting > wanted) this.boots.pop();
    while (this.ready + this.booting < wanted) this.boots.push(this.actual.timestamp + bootSeconds * 1000);
  }

  /** Instances are not listed: deciding never needs them, and a benchmark takes millions of steps. */
  state(): FleetState {
    const { min, max, bootSeconds } = this.options;
    return { ready: this.ready, booting: this.booting, draining: 0, min, max, bootSeconds, instances: [] };
  }

  private observe(timestamp: number, offered: number): Required<Observation> {
    const { ready, booting } = this;
    const { capacity } = this.options;
    const demand = offered / capacity;
    const utilisation = demand < ready ? demand / ready : 1;
    const latency = 1000 / capacity / Math.max(1 - utilisation, 1 / QUEUE);
    const requests = { offered, served: Math.min(offered, capacity * ready), latency };
    return { timestamp, cpu: 100 * utilisation, ready, booting, demand, requests };
  }
}
