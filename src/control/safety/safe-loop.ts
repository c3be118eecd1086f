/** The fail-safe: a loop controls its plant only with valid readings, and otherwise sends its safe output. */
import type { ControlWithoutReading, Control } from '../../messages';
import { brief, briefSeconds } from '../../values';
import type { Commands } from '../commands';
import type { ControllerInput, Measurement } from '../input';
import type { Law } from '../law';
import { controlOf, Loop, NO_SETPOINT, type LoopOptions, type OperatingPoint } from '../loop';
import { InputTimeout, type Saved } from './input-timeout';
import { SensorMonitor, type Drive, type SensorOptions, type SensorState } from './sensor-monitor';
import { StallDetector, type StallState } from './stall-detector';

/**
 * While the sensor has failed, an output above the minimum is repeated this often. A relay waits at least three times as
 * long.
 */
const REPEAT_MS = 10_000;
/** A probe reaches the safe output in this many steps. Most sensors answer the first step, which hardly affects the plant. */
const PROBE_STEPS = 10;

export interface SafeLoopOptions extends LoopOptions, SensorOptions {
  safeOutput?: number;
  stallTime: number;
  stopOnStall: boolean;
}

export interface SafeLoopState {
  onConsumer: boolean;
  operatingPoint?: OperatingPoint;
  sensor?: SensorState;
  stall?: StallState;
  /** Why the sensor counts as failed. */
  failure?: string;
  reported?: boolean;
}

/** What a loop has to send and to report. */
export interface Action {
  output?: number;
  /** Absent when a command sets the output, in manual mode. */
  control?: Control | ControlWithoutReading;
  /** Why the output was kept from rising. */
  held?: string;
  /** A fault that has just begun. */
  fault?: string;
}

/** Who sets the output, or why nobody does. */
export type Condition =
  | { kind: 'failed' | 'stalled' | 'skipping'; text: string }
  | { kind: 'manual'; failure?: string }
  | { kind: 'tuning' | 'probing' | 'waiting' | 'controlling' };

/** `now` is monotonic and `time` is the sample's own time, both in milliseconds. `commands` are the settings in use. */
export class SafeLoop {
  private readonly loop: Loop;
  private readonly sensor: SensorMonitor;
  private readonly stall: StallDetector;
  /** A silent consumer is not dangerous. This timeout only changes the status to waiting. */
  private readonly consumerTimeout: InputTimeout;
  private onConsumer: boolean;
  private failure: string | undefined;
  private reported: boolean;
  private tuning = false;
  /** The law's last output. It is absent while something else sets the output. */
  private lawOutput: number | undefined;
  /** When the output for a failed sensor is next repeated. */
  private repeatAt = -Infinity;
  /** The steps that the probe of a silent sensor has taken. */
  private probeSteps = 0;

  constructor(
    law: Law,
    private readonly options: SafeLoopOptions,
    now: number,
    saved?: Saved<SafeLoopState>,
  ) {
    const { onConsumer = false, operatingPoint, sensor, stall, failure } = saved?.state ?? {};
    this.loop = new Loop(law, options, operatingPoint);
    this.sensor = new SensorMonitor(options, now, saved && sensor && { ...saved, state: sensor });
    this.consumerTimeout = new InputTimeout(now);
    this.stall = new StallDetector(options.stallTime, stall);
    [this.onConsumer, this.failure] = [onConsumer, failure];
    this.reported = saved?.continued === true && saved.state.reported === true;
  }

  get state(): SafeLoopState {
    const { onConsumer, failure, reported, loop } = this;
    // With gains in samples, a deploy starts a new run on a consumer, because the thesis's experiments need that.
    const operatingPoint = onConsumer && this.options.timeBase !== 'seconds' ? undefined : loop.operatingPoint;
    if (onConsumer) return { onConsumer, operatingPoint };
    return { onConsumer, operatingPoint, sensor: this.sensor.state, stall: this.stall.state, failure, reported };
  }

  get isLearning(): boolean {
    return this.sensor.isLearning;
  }

  get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  condition(commands: Commands): Condition {
    const { failure, sensor, stall } = this;
    if (this.tuning) return { kind: 'tuning' };
    if (commands.manual) return { kind: 'manual', failure };
    if (failure) return { kind: 'failed', text: this.withSafeOutput(failure) };
    if (stall.stalled) return { kind: this.options.stopOnStall ? 'failed' : 'stalled', text: this.stallText };
    if (sensor.problem) return { kind: 'skipping', text: sensor.problem };
    if (this.probeSteps) return { kind: 'probing' };
    return { kind: this.lawOutput === undefined ? 'waiting' : 'controlling' };
  }

  /** Each number gives an output, unless a tuner is in charge. */
  read(input: ControllerInput, commands: Commands, now: number, time: number): Action {
    const { measurement, unreadable, tuner } = input;
    const { setpoint, manual } = commands;
    if (measurement && setpoint === undefined && !manual && !tuner) throw new Error(NO_SETPOINT);
    if (measurement) this.onConsumer = measurement.consumer !== undefined;
    if (measurement?.consumer) this.consumerTimeout.recordMessage(now);
    this.tuning = tuner !== undefined;

    const isValid = measurement?.consumer || this.sensor.take(measurement?.value ?? unreadable!, setpoint, now);
    if (measurement && isValid) {
      [this.failure, this.reported, this.repeatAt, this.probeSteps] = [undefined, false, -Infinity, 0];
      if (this.tuning) return this.standBy();
      if (manual)
        return {
          output: this.holdManual(commands),
          control: setpoint === undefined ? undefined : controlOf(measurement, setpoint),
        };
      return this.step(measurement, commands, time);
    }

    const fault = this.noteFailure(commands, now);
    if (this.failure) return { ...this.withoutSensor(commands, now), fault };
    // After a deploy, the plant still has the previous node's last output. That output is not known here, so none is sent.
    const output = manual
      ? this.holdManual(commands)
      : (this.currentOutput ?? (this.loop.operatingPoint ? undefined : this.safeOutput));
    return measurement && !this.tuning ? { output, control: controlWithoutReading(commands) } : {};
  }

  /**
   * A command gives an output only if it sets the manual output. If it ends manual mode, the next `check` sends the safe
   * output.
   */
  applyCommand({ enable, manualOutput, gains, tuning }: ControllerInput, commands: Commands): Action {
    if (gains && tuning?.output !== undefined) this.loop.continueFrom(tuning.output);
    if (enable === undefined && manualOutput === undefined) return {};
    this.repeatAt = -Infinity;
    if (!commands.manual || (this.tuning && enable === undefined)) return {};
    this.tuning = false;
    return { output: this.holdManual(commands) };
  }

  /** When `check` next has something to do. */
  dueAt(commands: Commands): number {
    const { since } = this.consumerTimeout;
    if (this.onConsumer) return this.lawOutput === undefined ? Infinity : since + 1000 * this.consumerTimeout.seconds();
    const deadline = this.sensor.deadline(this.driveOf(commands));
    if (!this.failure) return Math.min(deadline, this.nextProbeAt(commands));
    return this.reported ? this.repeatAt : Math.min(deadline, this.repeatAt);
  }

  check(commands: Commands, now: number): Action {
    if (now < this.dueAt(commands)) return {};
    if (this.onConsumer) return this.release();
    const fault = this.noteFailure(commands, now);
    if (this.failure) return { ...this.withoutSensor(commands, now), fault };
    // An on/off law has no output between its limits, and after a deploy the last output is not known.
    const { min, max } = this.options;
    const isGradual = this.lawOutput !== undefined && this.lawOutput > min && this.lawOutput < max;
    this.probeSteps = isGradual ? this.probeSteps + 1 : PROBE_STEPS;
    this.loop.interrupt();
    return { output: this.currentOutput, control: controlWithoutReading(commands) };
  }

  /** The safe output, if the loop may have moved a plant or expects a sensor. */
  leave(commands: Commands): Action {
    const isInUse = this.loop.operatingPoint || this.failure || this.dueAt(commands) < Infinity;
    return isInUse && !this.onConsumer ? { output: this.safeOutput, control: controlWithoutReading(commands) } : {};
  }

  endTuning(): void {
    this.tuning = false;
  }

  /** Forgets the past readings. The sensor's timeout keeps running. */
  reset(): void {
    this.loop.forget();
    this.sensor.forgetValues();
    this.stall.clear();
  }

  private get safeOutput(): number {
    return this.options.safeOutput ?? this.options.min;
  }

  private get stallText(): string {
    const text = `check the sensor and the process: no progress in ${briefSeconds(this.options.stallTime)} at full output`;
    return this.options.stopOnStall ? this.withSafeOutput(text) : text;
  }

  private get currentOutput(): number | undefined {
    const { lawOutput, safeOutput, probeSteps } = this;
    if (probeSteps === PROBE_STEPS) return safeOutput;
    if (lawOutput === undefined || !probeSteps) return lawOutput;
    return this.loop.limited(lawOutput + ((safeOutput - lawOutput) * probeSteps) / PROBE_STEPS, false);
  }

  private driveOf({ setpoint, sensorTimeout }: Commands): Drive {
    return { setpoint, sensorTimeout, power: this.loop.power };
  }

  private nextProbeAt(commands: Commands): number {
    const probe = this.sensor.probe(this.driveOf(commands));
    if (!probe || this.tuning || commands.manual || this.currentOutput === this.safeOutput) return Infinity;
    return probe.from + ((probe.to - probe.from) * this.probeSteps) / PROBE_STEPS;
  }

  private withSafeOutput(cause: string): string {
    return `${cause}, so the output is ${brief(this.safeOutput)}`;
  }

  private step(measurement: Measurement, { setpoint, kp = 0, ki = 0, kd = 0 }: Commands, time: number): Action {
    const { stall } = this;
    const control = controlOf(measurement, setpoint!);
    const { output, seconds, held } = this.loop.step(measurement, control, { kp, ki, kd }, time);
    const wasStalled = stall.stalled;
    if (!this.onConsumer) stall.take(control, this.loop.power, seconds);
    this.lawOutput = stall.stalled && this.options.stopOnStall ? this.safeOutput : output;
    return { output: this.lawOutput, control, held, fault: stall.stalled && !wasStalled ? this.stallText : undefined };
  }

  private standBy(): Action {
    this.stall.clear();
    return this.release();
  }

  /** The law no longer sets the output. */
  private release(): Action {
    [this.lawOutput, this.probeSteps] = [undefined, 0];
    this.loop.interrupt();
    return {};
  }

  private holdManual({ manualOutput = 0 }: Commands): number {
    const output = this.loop.limited(manualOutput, this.onConsumer);
    this.standBy();
    this.loop.continueFrom(output);
    return output;
  }

  /** Marks the sensor as failed if its deadline has passed. Returns the fault if it has not been reported yet. */
  private noteFailure(commands: Commands, now: number): string | undefined {
    const drive = this.driveOf(commands);
    if (this.onConsumer || this.reported || now < this.sensor.deadline(drive)) return undefined;
    [this.failure, this.reported] = [this.sensor.markFailed(drive), true];
    return commands.manual ? `${this.failure}, and manual mode keeps its output` : this.withSafeOutput(this.failure);
  }

  private withoutSensor(commands: Commands, now: number): Action {
    this.tuning = false;
    this.release();
    const output = commands.manual ? this.holdManual(commands) : this.safeOutput;
    this.repeatAt = output > Math.max(0, this.options.min) ? now + REPEAT_MS : Infinity;
    return { output, control: controlWithoutReading(commands) };
  }
}

function controlWithoutReading({ setpoint }: Commands): ControlWithoutReading {
  return { setpoint, measured: null, error: null };
}
