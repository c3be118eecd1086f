import { brief, briefSeconds } from '../../values';
import { SampleSpacing } from '../sample-spacing';

export interface RelayOptions {
  setpoint: number;
  /** The outputs that it switches between. */
  low: number;
  high: number;
  /** Whether more output raises the measurement, as a heater's does, or lowers it. */
  effect: 'raises' | 'lowers';
  /** How far past the setpoint the output switches. By default, the band is just larger than the noise. */
  band?: number;
  /** Seconds that may pass without a switch. */
  timeLimit: number;
}

/** A sample, and the output from then on. */
export interface RelayPoint {
  seconds: number;
  measured: number;
  output: number;
}

/** The approach to the setpoint, and three whole cycles. */
export const SWITCHES = 7;
/** Bounds the memory, and the time that the fit takes. */
const MAX_POINTS = 200_000;
/** The band in standard deviations of the noise. Noise alone does not cross it, and the swing is large enough to fit a model. */
const BAND_DEVIATIONS = 4;
/** The band in steps of the sensor. A reading that flickers between two steps then cannot cross both edges of the band. */
const BAND_STEPS = 0.75;
/** A single reading that jumps by this many times the largest change so far is a glitch of the sensor. */
const GLITCH_CHANGES = 10;
/** How many samples are taken before the first switch, to measure the noise. */
const MIN_POINTS = 8;
/** A measurement has levelled off if, over at least `points` samples, less than `share` of its move came in the second half. */
const LEVEL = { points: 40, share: 0.02 };

/**
 * Åström and Hägglund's relay experiment, which switches between two outputs as a thermostat does. The plant need not be
 * at rest, and its speed need not be known. Unlike a step in open loop, it keeps the measurement near the setpoint.
 */
export class RelayExperiment {
  readonly points: RelayPoint[] = [];
  /** Indexes of the points at which the output switched. */
  readonly switches: number[] = [];
  private readonly spacing = new SampleSpacing();
  private seconds = 0;
  private rising: boolean | undefined;
  private roughness = 0;
  private changes = 0;
  private smallestChange = Infinity;
  private largestChange = 0;
  private hasSkipped = false;

  constructor(private readonly options: RelayOptions) {}

  get done(): boolean {
    return this.switches.length >= SWITCHES;
  }

  /** The mean output of the last two cycles, which holds the plant near the setpoint. */
  get meanOutput(): number {
    const cycles = this.points.slice(this.switches.at(-5));
    const area = cycles
      .slice(1)
      .reduce((sum, { seconds }, at) => sum + cycles[at].output * (seconds - cycles[at].seconds), 0);
    return area / (cycles[cycles.length - 1].seconds - cycles[0].seconds);
  }

  /** Returns the next output. `time` is in milliseconds. It throws if this experiment cannot tune the plant. */
  next(measured: number, time: number): number {
    const { points } = this;
    const { setpoint, low, high, effect } = this.options;
    // The plant goes on through an outage, so every gap counts in full.
    const gap = this.spacing.gapAt(time, Infinity);
    this.seconds += gap?.seconds ?? 0;
    if (!gap || this.skipsAsGlitch(measured)) return points[points.length - 1].output;
    this.measureNoise(measured);

    this.rising ??= measured < setpoint;
    const past = this.rising ? measured - setpoint : setpoint - measured;
    if (past > this.band && points.length >= MIN_POINTS) {
      this.rising = !this.rising;
      this.switches.push(points.length);
    }
    const output = this.rising === (effect === 'raises') ? high : low;
    points.push({ seconds: this.seconds, measured, output });
    this.checkProgress();
    return output;
  }

  /** Whether the reading is skipped. A jump is accepted only when the next reading confirms it. */
  private skipsAsGlitch(measured: number): boolean {
    const { points, largestChange } = this;
    const known = points.length >= MIN_POINTS && largestChange > 0;
    const jumps = known && Math.abs(measured - points[points.length - 1].measured) > GLITCH_CHANGES * largestChange;
    return (this.hasSkipped = jumps && !this.hasSkipped);
  }

  private measureNoise(measured: number): void {
    const [last, secondLast] = [this.points.at(-1), this.points.at(-2)];
    if (!last) return;
    if (secondLast) this.roughness += Math.abs(measured - 2 * last.measured + secondLast.measured);
    const change = Math.abs(measured - last.measured);
    if (!change) return;
    this.changes++;
    this.smallestChange = Math.min(this.smallestChange, change);
    this.largestChange = Math.max(this.largestChange, change);
  }

  /** For white noise, the mean absolute second difference is 1.95 standard deviations. */
  private get noise(): number {
    return this.roughness / Math.max(1, this.points.length - 2) / 1.95;
  }

  private get band(): number {
    // A very fast plant changes once at each switch. Only more frequent changes are steps of the sensor.
    const step = this.changes > this.switches.length + 1 ? this.smallestChange : 0;
    return this.options.band ?? Math.max(BAND_DEVIATIONS * this.noise, BAND_STEPS * step);
  }

  private checkProgress(): void {
    const { points } = this;
    const { setpoint, timeLimit } = this.options;
    const { seconds, measured, output } = points[points.length - 1];
    if (points.length > MAX_POINTS) throw new Error(`send samples less often: ${MAX_POINTS} were not enough to tune`);
    const from = this.switches.at(-1) ?? 0;
    if (seconds - points[from].seconds > timeLimit) {
      const advice = 'check that output 1 drives the process as More output says, or raise Time limit';
      throw new Error(`${advice}: no swing in ${briefSeconds(timeLimit)}`);
    }

    const count = points.length - from;
    // After a switch, the measurement keeps its direction for one dead time. That is shorter than the previous half cycle.
    if (count < Math.max(LEVEL.points, 4 * (from - (this.switches.at(-2) ?? 0)))) return;
    const moved = measured - points[from].measured;
    const lately = measured - points[from + (count >> 1)].measured;
    const clear = Math.abs(moved) > 10 * Math.max(this.noise, this.band);
    // A coarse sensor stays the same for a while after each step, so the move must have covered many steps.
    const stepped = Math.abs(moved) > 10 * this.smallestChange;
    if (!clear || !stepped || Math.abs(lately) > LEVEL.share * Math.abs(moved)) return;
    const advice = moved > 0 === this.rising ? 'choose a Setpoint within reach' : 'change More output, or the Setpoint';
    throw new Error(
      `${advice}: at output ${brief(output)} it levels off at ${brief(measured)}, not ${brief(setpoint)}`,
    );
  }
}
