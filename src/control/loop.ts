import type { Control } from '../messages';
import { clamp } from '../values';
import { whyRateCannotRise, type Measurement } from './input';
import type { Gains, Law, TimeBase } from './law';
import { SampleSpacing } from './sample-spacing';

const ROUNDINGS = { nearest: Math.round, down: Math.floor, up: Math.ceil };

export interface LoopOptions extends Partial<Gains> {
  timeBase?: TimeBase;
  min: number;
  max: number;
  initial?: number;
  rounding: keyof typeof ROUNDINGS | 'none';
}

export interface LoopOutput {
  output: number;
  /** The time since the previous sample, by the samples' own timestamps. */
  seconds: number;
  /** Why the output was kept from rising. */
  held?: string;
}

/** All that a loop has learned of its plant. */
export interface OperatingPoint {
  output: number;
  /** The state of the law. */
  memory: Record<string, number>;
  takingOver: boolean;
}

export const NO_SETPOINT = 'no setpoint: enter one in the node, or send msg.setpoint';

/** Runs a control law on one plant, and limits and rounds its output. */
export class Loop {
  private spacing = new SampleSpacing();

  constructor(
    private readonly law: Law,
    private readonly options: LoopOptions,
    private point?: OperatingPoint,
  ) {}

  get operatingPoint(): OperatingPoint | undefined {
    return this.point;
  }

  /** The last output as a share of full power. */
  get power(): number {
    return this.point ? powerOf(this.point.output, this.options.min, this.options.max) : 0;
  }

  /** `time` is in milliseconds. With gains in seconds, a sample that is older than the previous one changes nothing. */
  step(measurement: Measurement, control: Control, gains: Gains, time: number): LoopOutput {
    const { timeBase, initial, kp } = this.options;
    const onConsumer = measurement.consumer !== undefined;
    const { min, max } = this.range(onConsumer);
    // A PID adds its terms to its first output. If its range includes zero, it starts at zero and not at full reverse.
    const rest = kp === undefined ? min : clamp(0, min, max);
    const previous = this.point?.output ?? initial ?? measurement.consumer?.prefetch ?? rest;
    const applied = this.limited(previous, onConsumer);

    // Over a gap shorter than the integral time, an error adds less to the integral than to the proportional term.
    const gap = this.spacing.gapAt(time, gains.ki ? Math.abs(gains.kp / gains.ki) : 0);
    const seconds = gap?.seconds ?? 0;
    const lawGap = timeBase === 'seconds' ? gap : { seconds: 0, afterBreak: false };
    if (!lawGap) return { output: applied, seconds };

    const before = this.point ?? { output: previous, memory: {}, takingOver: false };
    const memory = { ...before.memory };
    const { takingOver } = before;
    const wanted = this.law({ ...control, previous, applied, min, max, gains, ...lawGap, takingOver }, memory);
    const held = wanted > previous ? whyRateCannotRise(measurement) : undefined;
    const next = clamp(held ? previous : wanted, min, max);
    this.point = held ? { ...before, output: next } : { output: next, memory, takingOver: false };
    return { output: this.limited(next, onConsumer), seconds, held };
  }

  /** Makes the law continue from this output without a jump. */
  continueFrom(output: number): void {
    this.point = takeoverFrom(output, this.options);
    this.interrupt();
  }

  /** The law has not set the output for a while. The time until its next sample adds nothing to the integral. */
  interrupt(): void {
    this.spacing = new SampleSpacing();
  }

  forget(): void {
    this.point = undefined;
    this.interrupt();
  }

  limited(output: number, onConsumer: boolean): number {
    const { min, max } = this.range(onConsumer);
    const { rounding } = this.options;
    // Dropping the last digits keeps 3.0000000000000004 from rounding up to 4; adding 0 turns −0 into 0.
    const rounded = rounding === 'none' ? output : ROUNDINGS[rounding](Math.round(output * 1e9) / 1e9) + 0;
    return clamp(rounded, min, max);
  }

  /** To RabbitMQ a prefetch of 0 means no limit at all. */
  private range(onConsumer: boolean): { min: number; max: number } {
    const min = onConsumer ? Math.max(1, this.options.min) : this.options.min;
    return { min, max: Math.max(min, this.options.max) };
  }
}

export function takeoverFrom(output: number, { min, max }: LoopOptions): OperatingPoint {
  return { output: clamp(output, min, max), memory: {}, takingOver: true };
}

function powerOf(output: number, min: number, max: number): number {
  const rest = clamp(0, min, max);
  return output === rest ? 0 : (output - rest) / ((output > rest ? max : min) - rest);
}

export function controlOf({ value }: Measurement, setpoint: number): Control {
  return { setpoint, measured: value, error: setpoint - value };
}
