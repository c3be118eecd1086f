import { brief, briefSeconds } from '../../values';
import { SampleSpacing } from '../sample-spacing';

export interface RelayOptions {
  setpoint: number;
  /** The outputs that it switches between. */
  low: number;
  high: number;
  /** Whether more output raises the measurement, as a heater's does, or lowers it. */
  effect: 'raises' | 'lowers';
  /** How far past the setpoint it switches. By default, clear of the noise. */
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
/** The band in standard deviations of the noise: clear of chance, with a swing that a model can be fitted to. */
const BAND_DEVIATIONS = 4;
/** And in steps of the sensor, so that a reading that flickers between two of them cannot cross both edges. */
const BAND_STEPS = 0.75;
/** A single reading that jumps by this many times the largest change so far is a glitch of the sensor. */
const GLITCH_CHANGES = 10;
/** Samples before the first switch, from which the noise is known. */
const MIN_POINTS = 8;
/** A measurement has levelled off if the second half of so many samples, or more, brought under this share of its way. */
const LEVEL = { points: 40, share: 0.02 };

/**
 * Åström and Hägglund's relay experiment: a thermostat between two outputs. It needs no plant at rest and no idea of
 * the plant's speed, and it keeps the measurement near the setpoint, which a step in open loop does not.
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
  private doubted = false;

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

  /** The next output. `time` is in milliseconds. It throws if the plant cannot be tuned so. */
  next(measured: number, time: number): number {
    const { points } = this;
    const { setpoint, low, high, effect } = this.options;
    // The plant goes on through an outage, so every gap counts in full.
    const gap = this.spacing.gapAt(time, Infinity);
    this.seconds += gap?.seconds ?? 0;
    if (!gap || this.doubts(measured)) return points[points.length - 1].output;
    this.studySensor(measured);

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

  /** A jump is believed once the next reading bears it out. */
  private doubts(measured: number): boolean {
    const { points, largestChange } = this;
    const known = points.length >= MIN_POINTS && largestChange > 0;
    const jumps = known && Math.abs(measured - points[points.length - 1].measured) > GLITCH_CHANGES * largestChange;
    return (this.doubted = jumps && !this.doubted);
  }

  private studySensor(measured: number): void {
    const [last, secondLast] = [this.points.at(-1), this.points.at(-2)];
    if (!last) return;
    if (secondLast) this.roughness += Math.abs(measured - 2 * last.measured + secondLast.measured);
    const change = Math.abs(measured - last.measured);
    if (!change) return;
    this.changes++;
    this.smallestChange = Math.min(this.smallestChange, change);
    this.largestChange = Math.max(this.largestChange, change);
  }

  /** Of white noise, the mean absolute second difference is 1.95 standard deviations. */
  private get noise(): number {
    return this.roughness / Math.max(1, this.points.length - 2) / 1.95;
  }

  private get band(): number {
    // A plant that settles within a sample leaps at each switch. A sensor's steps come more often than that.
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
      const advice = 'check that output 1 drives the plant as More output says, or raise Time limit';
      throw new Error(`${advice}: no swing in ${briefSeconds(timeLimit)}`);
    }

    const count = points.length - from;
    // After a switch the measurement goes on for a dead time, which is shorter than the half cycle before.
    if (count < Math.max(LEVEL.points, 4 * (from - (this.switches.at(-2) ?? 0)))) return;
    const moved = measured - points[from].measured;
    const lately = measured - points[from + (count >> 1)].measured;
    const clear = Math.abs(moved) > 10 * Math.max(this.noise, this.band);
    // A sensor of coarse steps stands still for a while after each, so the first half must have been many of them.
    const stepped = Math.abs(moved) > 10 * this.smallestChange;
    if (!clear || !stepped || Math.abs(lately) > LEVEL.share * Math.abs(moved)) return;
    const advice = moved > 0 === this.rising ? 'choose a Setpoint within reach' : 'change More output, or the Setpoint';
    throw new Error(
      `${advice}: at output ${brief(output)} it levels off at ${brief(measured)}, not ${brief(setpoint)}`,
    );
  }
}
