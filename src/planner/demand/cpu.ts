/**
 * Demand from CPU readings, in instances at 100 % CPU:
 *
 *     load = CPU × ready × offered / served
 *
 * A late reading belongs to the count of its own time. The ratio counts only while the CPU is full: requests that fail
 * beside a CPU with room to spare do not fail for want of it.
 */
import * as v from 'valibot';
import { amount, finite } from '../forecast/schema';
import type { Sample } from '../../scaling/sample';
import { clamp } from '../../values';
import { compareDelays, delayOf, metricDelaySchema, newMetricDelay, recordCount } from './metric-delay';
import type { Bound, Demand, Timing } from './types';

/** The CPU % from which a reading may have been cut off, and from which it is the cause of lost requests. */
const CUT_OFF_CPU = 99;
export const LIMITING_CPU = 97;
const START_UP_SECONDS = 30;
/** With next to nothing served the ratio says more of an outage than of demand, and with 5xx answers it may be a bug's. */
const HIGHEST_RATIO = 20;
const HIGHEST_RATIO_WITH_ERRORS = 2;

export const cpuStateSchema = v.object({
  delay: metricDelaySchema,
  last: v.nullable(
    v.object({ cpu: amount, utilisation: amount, load: amount, offered: v.nullable(amount), spike: v.boolean() }),
  ),
  /** Instances that have lately become ready, and until when their start-up may show in the readings. */
  starting: v.object({ count: amount, until: finite }),
  /** Samples in a row at which the CPU was full and nothing told how much more was asked of it. */
  saturatedSamples: amount,
});
export type CpuState = v.InferOutput<typeof cpuStateSchema>;
type LastReading = NonNullable<CpuState['last']>;

export function newCpuState(): CpuState {
  return { delay: newMetricDelay(), last: null, starting: { count: 0, until: 0 }, saturatedSamples: 0 };
}

export interface CpuOptions {
  /** The CPU % that counts as full. */
  saturation: number;
  /** A change of load that is too large to be believed from one reading. */
  spikeSize: number;
}

export function cpuDemand(state: CpuState, sample: Sample, timing: Timing, options: CpuOptions): Demand {
  const hasReading = sample.ready > 0 && !sample.cpuStale;
  const saturatedBefore = state.saturatedSamples;
  const load = hasReading ? measure(state, sample, timing, options.spikeSize) : extrapolate(state.last, sample);
  return {
    load,
    capacity: options.saturation / 100,
    idle: false,
    delay: delayOf(state.delay) * timing.interval,
    censoredSeconds: state.saturatedSamples ? 0 : saturatedBefore * timing.interval,
    atLeast: floorOf(state, sample, options.saturation),
  };
}

function measure(state: CpuState, sample: Sample, timing: Timing, spikeSize: number): number {
  const { cpu, requests } = sample;
  const { last } = state;
  const utilisation = (cpu / 100) * overloadRatio(sample);
  // Clients that wait for their answers are all served, however full the fleet is.
  const saturated = requests ? cpu >= 100 && utilisation <= cpu / 100 : cpu >= CUT_OFF_CPU;
  const wasSaturated = state.saturatedSamples > 0;
  state.saturatedSamples = saturated ? state.saturatedSamples + 1 : 0;

  const { count, added } = countAtReading(state, sample, utilisation, saturated || wasSaturated);
  if (added > 0) noteStartUp(state, added, timing);
  let load = utilisation * count * allowanceAboveFull(state.saturatedSamples);
  let spike = false;

  if (last) {
    const expected = extrapolate(last, sample);
    const repeated = cpu === last.cpu && utilisation === last.utilisation && cpu < CUT_OFF_CPU;
    if (repeated && added !== 0) load = last.load;
    else if (!wasSaturated) load = withoutStartUp(state, load, expected, count, timing);

    spike = !last.spike && !wasSaturated && Math.abs(load - expected) > spikeSize;
    if (spike) load = expected;
  }
  state.last = { cpu, utilisation, load, offered: requests?.offered ?? null, spike };
  return load;
}

function overloadRatio({ cpu, requests }: Sample): number {
  if (!requests?.served || cpu < LIMITING_CPU) return 1;
  const { offered, served, failed = 0 } = requests;
  return clamp(offered / served, 1, failed > served ? HIGHEST_RATIO_WITH_ERRORS : HIGHEST_RATIO);
}

/** The instances that were ready when the reading was taken, and how many more that is than at the reading before. */
function countAtReading(
  { delay, last }: CpuState,
  { ready }: Sample,
  utilisation: number,
  cutOff: boolean,
): { count: number; added: number } {
  recordCount(delay, ready);
  if (!cutOff && utilisation && last?.utilisation) compareDelays(delay, utilisation / last.utilisation);
  const [count, before] = delay.counts.slice(delayOf(delay));
  return { count, added: count - before };
}

/** CPU stops at 100 %. Only a little is assumed to lie above it, up to a tenth, since this figure is learned from. */
function allowanceAboveFull(saturatedSamples: number): number {
  return saturatedSamples > 1 ? 1 + Math.min(0.1, 0.04 * saturatedSamples) : 1;
}

function noteStartUp({ starting }: CpuState, added: number, { time, interval }: Timing): void {
  starting.count = added + (time < starting.until ? starting.count : 0);
  starting.until = time + Math.max(START_UP_SECONDS, 1.5 * interval);
}

/** A rise counts only as far as the older instances must be carrying it, were the new ones at 100 % from starting up. */
function withoutStartUp({ starting }: CpuState, load: number, expected: number, count: number, timing: Timing): number {
  if (timing.time >= starting.until || starting.count >= count) return load;
  const least = ((load - starting.count) * count) / (count - starting.count);
  return Math.min(load, Math.max(least, expected));
}

/** The last load, in step with the requests since. */
function extrapolate(last: LastReading | null, { requests }: Sample): number {
  if (requests && !requests.offered) return 0;
  if (!last) return 0;
  return requests && last.offered ? (last.load * requests.offered) / last.offered : last.load;
}

function floorOf({ saturatedSamples }: CpuState, sample: Sample, saturation: number): Bound | undefined {
  const { cpu, ready, cpuStale, requests } = sample;
  if (!ready) return undefined;
  if (cpuStale && !requests) return { count: ready, reason: 'there is no new CPU reading' };
  if (cpuStale) return undefined;
  if (saturatedSamples > 1) {
    // The longer a full CPU hides the demand, the more is asked for: up to 2½ times what is ready.
    const growth = Math.min(1.5, 0.02 * saturatedSamples ** 2);
    return { count: Math.round(ready * (1 + growth)), reason: 'the CPU is full, and may hide more' };
  }
  return cpu > saturation ? { count: ready, reason: `the CPU is above ${saturation} %` } : undefined;
}
