import type { Control } from '../messages';
import { clamp } from '../values';
import { obstacle, type ControllerInput, type GainsOrigin, type Measurement } from './input';
import type { Gains, Law, TimeBase } from './law';
import { SampleSpacing } from './sample-spacing';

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

export const NO_SETPOINT = 'no setpoint: enter one in the node, or send msg.setpoint';

/** Runs a control law: keeps the setpoint, the gains and the mode, and limits and rounds the output. */
export class Loop {
  setpoint: number | undefined;
  gains: Gains;
  manual = false;
  manualOutput: number | undefined;
  private previous: number | undefined;
  private memory = {};
  private takingOver = false;
  /** The last measurement was a consumer's sample. */
  private onConsumer = false;
  private readonly spacing = new SampleSpacing();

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

  /** A command has no output, unless it sets the manual one. `time` is in milliseconds. */
  take(input: ControllerInput, time = 0): LoopOutput | undefined {
    const { reset, setpoint = this.setpoint, gains, tuning, enable, manualOutput, measurement } = input;
    const manual = enable === undefined ? this.manual : !enable;
    if (measurement && setpoint === undefined && !manual) throw new Error(NO_SETPOINT);

    if (reset) [this.previous, this.memory, this.takingOver] = [undefined, {}, false];
    if (gains) this.gains = { ...this.gains, ...(tuning ? this.converted(gains, tuning) : gains) };
    if (gains && tuning?.output !== undefined) this.carryOnFrom(tuning.output);
    this.setpoint = setpoint;
    this.manual = manual;
    this.manualOutput = manualOutput ?? this.manualOutput;
    if (measurement) this.onConsumer = measurement.consumer !== undefined;

    const seconds = measurement ? this.spacing.secondsAt(time) : 0;
    if (!manual) return measurement && this.step(measurement, setpoint!, seconds);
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

  private step(measurement: Measurement, setpoint: number, seconds: number): LoopOutput {
    const { gains, takingOver } = this;
    const { min, max } = this.range;
    // A PID adds its terms to where it began, so one whose range spans zero begins there, not at full reverse.
    const rest = this.takesGains ? clamp(0, min, max) : min;
    const previous = this.previous ?? this.options.initial ?? measurement.consumer?.prefetch ?? rest;
    const applied = this.limited(previous);

    const control = controlOf(measurement, setpoint);
    const memory = { ...this.memory };
    const wanted = this.law({ ...control, previous, applied, min, max, gains, seconds, takingOver }, memory);
    const held = wanted > previous ? obstacle(measurement) : undefined;
    if (!held) [this.memory, this.takingOver] = [memory, false];
    this.previous = clamp(held ? previous : wanted, min, max);
    return { output: this.limited(this.previous), control, held };
  }

  private carryOnFrom(output: number): void {
    [this.previous, this.memory, this.takingOver] = [output, {}, true];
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
