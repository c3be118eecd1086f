import type { FleetSample, FleetState, RequestReadings } from '../messages';
import { clamp } from '../values';
import type { FleetSnapshot } from './fleet-score';
import { Random } from './random';
import { WaitingLine } from './waiting-line';

/** Requests that can wait at one CPU-bound instance. It bounds the response time of one that is overloaded. */
const QUEUE = 50;
/** An I/O-bound service's clients give up after this many times `lateAfter`, and a full instance uses this CPU %. */
const CLIENT_TIMEOUT_FACTOR = 10;
const IO_BOUND_CPU = 5;
/** A step is worked through in parts of about a second, and in no more than this many. */
const MAX_PARTS = 30;

export interface FleetModelOptions {
  /** What the instances are: a CPU-bound service (the default), an I/O-bound service, or workers on a queue. */
  workload?: 'cpu' | 'io' | 'queue';
  min: number;
  max: number;
  /** Instances that are ready at the first step. */
  initial: number;
  bootSeconds: number;
  /** The load, in requests or messages per second, that fills one instance. */
  capacity: number;
  /** For `io` and `queue`: the jobs that an instance works on at once, and the seconds that one may wait to start. */
  slots?: number;
  lateAfter?: number | undefined;
  /** Standard deviation of the load, as a fraction of it. */
  noise: number;
  seed: number;
  /** Seconds by which readings trail the plant. Instance counts are always current. */
  metricDelay: number;
  /** Whether samples carry `fleet.requests`, or for a queue more than its backlog. */
  requests: boolean;
}

/** The plant at one step, with what its monitor reads. */
export type PlantState = FleetSnapshot & { requests: RequestReadings } & Pick<FleetState, 'queue'>;

/**
 * A fleet of equal instances that share a load evenly. It does no I/O and reads no clock. When CPU-bound:
 *
 *     utilisation = load / (capacity × ready)        CPU = min(100 %, utilisation)
 *     served      = min(load, capacity × ready)      the rest is lost
 *     response    = (1 / capacity) / (1 − utilisation), an M/M/1 queue's, up to that of a full queue
 *
 * In the other workloads what is not served waits in one line, and is carried from step to step. It cannot show retries
 * or a cold cache. An instance shows as ready at the first step after its boot, and leaves the moment it is removed.
 */
export class FleetModel {
  ready: number;
  /** The plant at the last step, without any metric delay. A score should be given this. */
  actual: PlantState;
  private readonly random: Random;
  private readonly line: WaitingLine | undefined;
  /** When each booting instance will be ready, earliest first. */
  private readonly boots: number[] = [];
  /** Readings on their way to the monitor, oldest first. */
  private readonly delayed: PlantState[] = [];
  private started = false;

  constructor(private readonly options: FleetModelOptions) {
    const { workload = 'cpu', lateAfter = workload === 'io' ? 1 : 30 } = options;
    this.ready = options.initial;
    this.random = new Random(options.seed);
    if (workload !== 'cpu')
      this.line = new WaitingLine(lateAfter, workload === 'io' ? CLIENT_TIMEOUT_FACTOR * lateAfter : Infinity);
    this.actual = this.serveAtOnce(0, 0);
  }

  get booting(): number {
    return this.boots.length;
  }

  /** Moves on to `timestamp`, under this load. There is no sample while there is nothing to read. */
  step(timestamp: number, level: number): FleetSample | undefined {
    const { noise, metricDelay } = this.options;
    const load = noise ? Math.max(0, level * (1 + noise * this.random.normal())) : level;
    this.actual = this.line ? this.serveInTurn(this.line, timestamp, load) : this.serveAtOnce(timestamp, load);
    this.started = true;
    this.delayed.push(this.actual);

    let reading: PlantState | undefined;
    while (this.delayed.length > 0 && this.delayed[0].timestamp + metricDelay * 1000 <= timestamp) {
      reading = this.delayed.shift();
    }
    return reading && this.sampleOf(reading, timestamp);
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

  private sampleOf({ cpu, ready, requests, queue }: PlantState, timestamp: number): FleetSample | undefined {
    const fleet = this.state();
    if (queue) {
      fleet.queue = this.options.requests ? queue : { backlog: queue.backlog };
      return { payload: queue.backlog, timestamp, fleet };
    }
    const hasCpu = ready > 0 && this.ready > 0;
    if (this.options.requests) fleet.requests = requests;
    else if (!hasCpu) return undefined;
    if (this.ready && !ready) fleet.cpuStale = true;
    return { payload: hasCpu ? cpu : 0, timestamp, fleet };
  }

  private finishBoots(timestamp: number): void {
    while (this.boots.length > 0 && this.boots[0] <= timestamp) {
      this.boots.shift();
      this.ready++;
    }
  }

  private serveAtOnce(timestamp: number, offered: number): PlantState {
    this.finishBoots(timestamp);
    const { ready, booting } = this;
    const { capacity } = this.options;
    const demand = offered / capacity;
    const utilisation = demand < ready ? demand / ready : Math.sign(demand);
    const latency = 1000 / capacity / Math.max(1 - utilisation, 1 / QUEUE);
    const requests = { offered, served: Math.min(offered, capacity * ready), latency };
    return { timestamp, cpu: 100 * utilisation, ready, booting, demand, requests };
  }

  /** The load is taken to have held since the last step. The first step is one second long. */
  private serveInTurn(line: WaitingLine, timestamp: number, offered: number): PlantState {
    const { capacity, slots = 1, workload } = this.options;
    const seconds = this.started ? (timestamp - this.actual.timestamp) / 1000 : 1;
    const parts = clamp(Math.round(seconds), 1, MAX_PARTS);
    const before = { ...line.totals };
    let [supplied, waiting] = [0, 0];
    for (let part = 0; part < parts; part++) {
      const from = timestamp - (seconds * 1000 * (parts - part)) / parts;
      this.finishBoots(from + 1e-3);
      line.advance(from / 1000, (offered * seconds) / parts, (capacity * this.ready * seconds) / parts);
      supplied += (capacity * this.ready) / parts;
      waiting += line.length / parts;
    }
    this.finishBoots(timestamp);

    const { ready, booting } = this;
    const { arrived, started, late, waited } = line.totals;
    const served = (started - before.started) / seconds;
    const utilisation = supplied ? Math.min(1, served / supplied) : 0;
    const jobSeconds = slots / capacity;
    const work = { demanded: arrived / capacity, done: started / capacity, lost: late / capacity };
    const plant = { timestamp, ready, booting, demand: offered / capacity, work };
    const wait = served ? (waited - before.waited) / (served * seconds) : 0;

    if (workload === 'queue') {
      const inProgress = line.length ? ready * slots : Math.min(ready * slots, offered * jobSeconds);
      const queue = { backlog: line.length, inProgress, arrived: offered, finished: served };
      const requests = { offered, served, latency: 1000 * (wait + jobSeconds) };
      return { ...plant, cpu: 100 * utilisation, requests, queue };
    }
    const inService = jobSeconds * (1 + chanceWait(utilisation, ready * slots));
    const concurrency = served * inService + (ready ? waiting : 0);
    const requests: RequestReadings = { offered, served, concurrency, waiting: ready ? 0 : line.length };
    if (served) requests.latency = 1000 * (wait + inService);
    return { ...plant, cpu: IO_BOUND_CPU * utilisation, requests };
  }
}

/** The wait that random arrivals cause, in job times. It is Sakasegawa's approximation of M/M/c, up to one job time. */
function chanceWait(utilisation: number, servers: number): number {
  if (!servers) return 0;
  return Math.min(1, utilisation ** (Math.sqrt(2 * (servers + 1)) - 1) / (servers * (1 - utilisation)));
}
