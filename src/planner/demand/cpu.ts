/**
 * Demand from CPU readings, in instances at 100 % CPU:
 *
 *     load = CPU × ready × arrivals / answers
 *
 * A late reading belongs to the count of its own time. The ratio counts only while the CPU is full: requests that are lost
 * beside a CPU with room to spare are not lost for want of CPU.
 */
import type { Sample } from '../../scaling/sample';
import { clamp } from '../../values';
import { MetricDelay, type LearnedDelay } from './metric-delay';
import type { Bound, Demand, DemandEstimator, Timing } from './types';

/** From this CPU %, the CPU tells how far the fleet can shrink. */
export const BUSY_CPU = 50;
/** From this CPU %, the CPU is what limits the service. */
export const FULL_CPU = 97;
/** The CPU % from which a reading may have been cut off. */
const CUT_OFF_CPU = 99;
/** For this many seconds a new instance may use its CPU to start up. */
const START_UP_SECONDS = 30;
/** With next to nothing answered, the ratio says more of an outage than of demand. */
const MAX_OVERLOAD_RATIO = 20;
/** The load behind a full CPU, over what it shows. Chosen by cost. */
const HIDDEN_LOAD_FACTOR = 1.1;
/** While a full CPU hides the demand, the fleet grows by this share times the square of the samples, up to a limit. */
const BLIND_GROWTH = { share: 0.02, max: 1.5 };

interface Reading {
  cpu: number;
  utilisation: number;
  load: number;
  offered: number;
  isSpike: boolean;
  /** The reading has not changed since before the count did, so it is an old one. */
  isOld: boolean;
}

export class CpuDemand implements DemandEstimator {
  private readonly delay: MetricDelay;
  private last: Reading | undefined;
  /** Instances that have lately become ready, and until when their start-up may show in the readings. */
  private starting = { count: 0, until: 0 };
  /** Samples in a row at which the CPU was full and nothing told how much more was asked of it. */
  private saturatedSamples = 0;

  /** `saturation` is the CPU % that counts as full. */
  constructor(
    private readonly saturation: number,
    learned?: LearnedDelay,
  ) {
    this.delay = new MetricDelay(learned);
  }

  estimate(sample: Sample, timing: Timing, spikeSize: number): Demand {
    const hasReading = sample.ready > 0 && !sample.cpuStale;
    const saturatedBefore = this.saturatedSamples;
    return {
      load: hasReading ? this.measure(sample, timing, spikeSize) : this.extrapolate(sample),
      capacity: this.saturation / 100,
      idle: false,
      delay: this.delay.samples * timing.interval,
      censoredSeconds: this.saturatedSamples ? 0 : saturatedBefore * timing.interval,
      atLeast: this.floor(sample),
    };
  }

  save(): LearnedDelay {
    return this.delay.save();
  }

  private measure(sample: Sample, timing: Timing, spikeSize: number): number {
    const { cpu, ready, requests } = sample;
    const { last } = this;
    const utilisation = (cpu / 100) * overloadRatio(sample);
    // Clients that wait for their answers are all served, however full the fleet is.
    const isSaturated = requests ? cpu >= 100 && utilisation <= cpu / 100 : cpu >= CUT_OFF_CPU;
    const wasSaturated = this.saturatedSamples > 0;
    this.saturatedSamples = isSaturated ? this.saturatedSamples + 1 : 0;

    const isComparable = last?.utilisation && !isSaturated && !wasSaturated;
    const { count, added } = this.delay.countAtReading(
      ready,
      isComparable ? utilisation / last.utilisation : undefined,
    );
    if (added > 0) this.noteStartUp(added, timing);
    let load = utilisation * count * (isSaturated ? HIDDEN_LOAD_FACTOR : 1);
    let [isSpike, isOld] = [false, false];

    if (last) {
      const expected = this.extrapolate(sample);
      const isRepeated = cpu === last.cpu && utilisation === last.utilisation && cpu < CUT_OFF_CPU;
      isOld = isRepeated && (added !== 0 || last.isOld) && !last.isSpike;
      if (isOld) load = last.load;
      else if (!wasSaturated) load = this.withoutStartUp(load, expected, count, timing);

      isSpike = !last.isSpike && !wasSaturated && Math.abs(load - expected) > spikeSize;
      if (isSpike) load = expected;
    }
    this.last = { cpu, utilisation, load, offered: offeredOf(sample), isSpike, isOld };
    return load;
  }

  private noteStartUp(added: number, { uptime, interval }: Timing): void {
    const count = added + (uptime < this.starting.until ? this.starting.count : 0);
    this.starting = { count, until: uptime + Math.max(START_UP_SECONDS, 1.5 * interval) };
  }

  /** A rise counts only as far as the older instances must be carrying it, were the new ones at 100 % from starting up. */
  private withoutStartUp(load: number, expected: number, count: number, { uptime }: Timing): number {
    const { starting } = this;
    if (uptime >= starting.until || starting.count >= count) return load;
    const carriedByOlder = ((load - starting.count) * count) / (count - starting.count);
    return Math.min(load, Math.max(carriedByOlder, expected));
  }

  /** The last load, in step with the requests since. */
  private extrapolate(sample: Sample): number {
    const { last } = this;
    if (!last || sample.requests?.offered === 0) return 0;
    return sample.requests && last.offered ? (last.load * offeredOf(sample)) / last.offered : last.load;
  }

  private floor({ ready, cpuStale, requests }: Sample): Bound | undefined {
    if (cpuStale) return requests ? undefined : { count: ready, cause: 'There is no new CPU reading' };
    if (!ready || this.saturatedSamples < 2) return undefined;
    const growth = Math.min(BLIND_GROWTH.max, BLIND_GROWTH.share * this.saturatedSamples ** 2);
    return { count: Math.round(ready * (1 + growth)), cause: 'The CPU is full and may hide more demand' };
  }
}

/** An error is an answer too, and no sign of demand. */
function overloadRatio({ cpu, requests }: Sample): number {
  if (!requests?.served || cpu < FULL_CPU) return 1;
  const { offered, served, failed = 0 } = requests;
  return clamp(offered / (served + failed), 1, MAX_OVERLOAD_RATIO);
}

function offeredOf({ requests }: Sample): number {
  return requests ? Math.max(0, requests.offered - (requests.failed ?? 0)) : 0;
}
