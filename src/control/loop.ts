import type { Control } from '../messages';
import { clamp } from '../values';
import { obstacle, type Input, type Reading } from './input';
import type { Gains, Law } from './law';

const ROUNDINGS = { nearest: Math.round, down: Math.floor, up: Math.ceil };

export interface LoopOptions extends Partial<Gains> {
  setpoint?: number;
  min: number;
  max: number;
  initial?: number;
  rounding: keyof typeof ROUNDINGS | 'none';
}

export interface Action {
  output: number;
  control: Control;
  /** Why the output was kept from rising. */
  held?: string;
}

export const NO_SETPOINT = 'no setpoint: enter one in the node, or send msg.setpoint';

/** Runs a control law: keeps the setpoint and the gains, and limits and rounds the output. */
export class Loop {
  setpoint: number | undefined;
  private gains: Gains;
  private previous: number | undefined;
  private memory = {};

  constructor(
    private readonly law: Law,
    private readonly options: LoopOptions,
  ) {
    const { setpoint, kp = 0, ki = 0, kd = 0 } = options;
    this.setpoint = setpoint;
    this.gains = { kp, ki, kd };
  }

  /** A law that takes gains has none but zeros, and so cannot move. */
  get untuned(): boolean {
    return this.takesGains && Object.values(this.gains).every((gain) => gain === 0);
  }

  private get takesGains(): boolean {
    return this.options.kp !== undefined;
  }

  /** A command has no action. */
  take({ reset, setpoint = this.setpoint, gains, reading }: Input): Action | undefined {
    if (reading && setpoint === undefined) throw new Error(NO_SETPOINT);
    if (reset) [this.previous, this.memory] = [undefined, {}];
    if (gains) this.gains = { ...this.gains, ...gains };
    this.setpoint = setpoint;
    return reading && this.step(reading, setpoint!);
  }

  private step(reading: Reading, setpoint: number): Action {
    const { measured, consumer } = reading;
    // To RabbitMQ a prefetch of 0 means no limit at all.
    const min = consumer ? Math.max(1, this.options.min) : this.options.min;
    const max = Math.max(min, this.options.max);
    // A PID adds its terms to where it began, so one whose range spans zero begins there, not at full reverse.
    const rest = this.takesGains ? clamp(0, min, max) : min;
    const previous = this.previous ?? this.options.initial ?? consumer?.prefetch ?? rest;
    const send = (output: number): number => clamp(this.round(output), min, max);

    const control = { setpoint, measured, error: setpoint - measured };
    const memory = { ...this.memory };
    const wanted = this.law({ ...control, previous, applied: send(previous), min, max, gains: this.gains }, memory);
    const held = wanted > previous ? obstacle(reading) : undefined;
    if (!held) this.memory = memory;
    this.previous = clamp(held ? previous : wanted, min, max);
    return { output: send(this.previous), control, held };
  }

  private round(output: number): number {
    const { rounding } = this.options;
    if (rounding === 'none') return output;
    // Dropping the last digits keeps 3.0000000000000004 from rounding up to 4; adding 0 turns −0 into 0.
    return ROUNDINGS[rounding](Math.round(output * 1e9) / 1e9) + 0;
  }
}
