import type { Control } from '../messages';
import { clamp } from '../values';
import { obstacle, type ControllerInput, type GainsOrigin, type Measurement } from './input';
import type { Gains, Law, TimeBase } from './law';
import { SampleSpacing, type Gap } from './sample-spacing';

const ROUNDINGS = { nearest: Math.round, down: Math.floor, up: Math.ceil };

export interface LoopOptions extends Partial<Gains> {
  timeBase?: TimeBase;
  setpoint?: number;
  min: number;
  max: number;
  initial?: number;
  manualOutput?: number;
  rounding: keyof typeof ROUNDINGS | 'none';
}

export interface LoopOutput {
  output: number;
  /** Absent when a command sets the output, in manual mode. */
  control?: Control;
  /** Why the output was kept from rising. */
  held?: string;
}

/** All that a loop has learned of its plant. */
export interface OperatingPoint {
  output: number;
  /** The law's. */
  memory: Record<string, number>;
  takingOver: boolean;
}

export const NO_SETPOINT = 'no setpoint: enter one in the node, or send msg.setpoint';

/** Runs a control law: keeps the setpoint, the gains and the mode, and limits and rounds the output. */
export class Loop {
  setpoint: number | undefined;
  gains: Gains;
  manual = false;
  manualOutput: number | undefined;
  private previous: number | undefined;
  private memory: OperatingPoint['memory'] = {};
  private takingOver = false;
  /** The last measurement was a consumer's sample. */
  private onConsumer = false;
  private spacing = new SampleSpacing();

  constructor(
    private readonly law: Law,
    private readonly options: LoopOptions,
  ) {
    const { setpoint, manualOutput, kp = 0, ki = 0, kd = 0 } = options;
    this.setpoint = setpoint;
    this.manualOutput = manualOutput;
    this.gains = { kp, ki, kd };
  }

  /** A law that takes gains has none but zeros, and so cannot move. */
  get untuned(): boolean {
    return this.takesGains && Object.values(this.gains).every((gain) => gain === 0);
  }

  get takesGains(): boolean {
    return this.options.kp !== undefined;
  }

  get operatingPoint(): OperatingPoint | undefined {
    const { previous, memory, takingOver } = this;
    return previous === undefined ? undefined : { output: previous, memory, takingOver };
  }

  resume({ output, memory, takingOver }: OperatingPoint): void {
    [this.previous, this.memory, this.takingOver] = [output, memory, takingOver];
  }

  /** The law is to take over from this output without a jump. */
  carryOnFrom(output: number): void {
    const { min, max } = this.range;
    this.resume({ output: clamp(output, min, max), memory: {}, takingOver: true });
  }

  /** A command has no output, unless it sets the manual one. `time` is in milliseconds. */
  take(input: ControllerInput, time = 0): LoopOutput | undefined {
    const { reset, setpoint = this.setpoint, gains, tuning, enable, manualOutput, measurement } = input;
    const manual = enable === undefined ? this.manual : !enable;
    if (measurement && setpoint === undefined && !manual) throw new Error(NO_SETPOINT);

    if (reset) this.forget();
    if (gains) this.gains = { ...this.gains, ...(tuning ? this.converted(gains, tuning) : gains) };
    if (gains && tuning?.output !== undefined) this.carryOnFrom(tuning.output);
    this.setpoint = setpoint;
    this.manual = manual;
    this.manualOutput = manualOutput ?? this.manualOutput;
    if (measurement) this.onConsumer = measurement.consumer !== undefined;

    const gap = measurement && this.spacing.gapAt(time, this.integralTime);
    if (!manual) return measurement && this.step(measurement, setpoint!, gap);
    if (!measurement && enable === undefined && manualOutput === undefined) return undefined;
    const output = this.limited(this.manualOutput ?? 0);
    this.carryOnFrom(output);
    return { output, control: measurement && setpoint !== undefined ? controlOf(measurement, setpoint) : undefined };
  }

  /** To RabbitMQ a prefetch of 0 means no limit at all. */
  private get range(): { min: number; max: number } {
    const min = this.onConsumer ? Math.max(1, this.options.min) : this.options.min;
    return { min, max: Math.max(min, this.options.max) };
  }

  /** Over a shorter gap, an error adds less to the integral than it does to the proportional term. */
  private get integralTime(): number {
    const { kp, ki } = this.gains;
    return ki ? Math.abs(kp / ki) : 0;
  }

  /** A sample without a `gap` is older than the last, and leaves the output as it is. */
  private step(measurement: Measurement, setpoint: number, gap: Gap | undefined): LoopOutput {
    const { gains, takingOver } = this;
    const { min, max } = this.range;
    // A PID adds its terms to where it began, so one whose range spans zero begins there, not at full reverse.
    const rest = this.takesGains ? clamp(0, min, max) : min;
    const previous = this.previous ?? this.options.initial ?? measurement.consumer?.prefetch ?? rest;
    const applied = this.limited(previous);

    const control = controlOf(measurement, setpoint);
    if (!gap) return { output: applied, control };

    const memory = { ...this.memory };
    const { seconds, afterBreak } = gap;
    const wanted = this.law(
      { ...control, previous, applied, min, max, gains, seconds, afterBreak, takingOver },
      memory,
    );
    const held = wanted > previous ? obstacle(measurement) : undefined;
    if (!held) [this.memory, this.takingOver] = [memory, false];
    this.previous = clamp(held ? previous : wanted, min, max);
    return { output: this.limited(this.previous), control, held };
  }

  private forget(): void {
    [this.previous, this.memory, this.takingOver] = [undefined, {}, false];
    this.spacing = new SampleSpacing();
  }

  /** A tuner's gains, in this loop's unit of time. */
  private converted(gains: Partial<Gains>, { timeBase, interval }: GainsOrigin): Partial<Gains> {
    if (timeBase === (this.options.timeBase ?? 'samples')) return gains;
    const unit = timeBase === 'samples' ? 1 / interval : interval;
    const { ki = 0, kd = 0 } = gains;
    return { ...gains, ki: ki * unit, kd: kd / unit };
  }

  private limited(output: number): number {
    const { min, max } = this.range;
    const { rounding } = this.options;
    // Dropping the last digits keeps 3.0000000000000004 from rounding up to 4; adding 0 turns −0 into 0.
    const rounded = rounding === 'none' ? output : ROUNDINGS[rounding](Math.round(output * 1e9) / 1e9) + 0;
    return clamp(rounded, min, max);
  }
}

export function controlOf({ value }: Measurement, setpoint: number): Control {
  return { setpoint, measured: value, error: setpoint - value };
}
