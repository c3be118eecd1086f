/** Manages a tuner's experiment: its topic, its setpoint, its sensor, and the commands that end it early. */
import type { ControllerInput } from '../input';
import { SensorMonitor, type Drive } from '../safety/sensor-monitor';
import { MAX_TOPICS } from '../topics';
import { Tuner, type Designer, type TunerOptions, type TunerTurn } from './tuner';

interface Run {
  topic: string;
  setpoint: number | undefined;
  sensor: SensorMonitor;
  /** The experiment has set the plant's output. */
  isDriving: boolean;
  /** A controller watches the sensor, with the user's own timeout and range. */
  isWatched: boolean;
}

/** `now` is monotonic and `time` is the sample's own, both in milliseconds. */
export class TuningSession {
  /** The last setpoint that came with any topic. It is used while there is only one sensor. */
  setpoint: number | undefined;
  private readonly tuner: Tuner;
  private readonly sensorTopics = new Set<string>();
  private requestedTopic = '';
  private run: Run | undefined;

  /** `setpoints` holds the setpoints that came by message, by topic. The entry for the empty topic applies to all topics. */
  constructor(
    private readonly options: TunerOptions,
    designer: Designer,
    private readonly setpoints = new Map<string, number>(),
  ) {
    this.tuner = new Tuner(options, designer);
    this.setpoint = options.setpoint;
  }

  get running(): boolean {
    return this.tuner.running;
  }

  get sentSetpoints(): [string, number][] {
    return [...this.setpoints];
  }

  /** The topic and the setpoint of the experiment, from its first reading on. */
  get target(): Pick<Run, 'topic' | 'setpoint'> | undefined {
    return this.run && { topic: this.run.topic, setpoint: this.run.setpoint };
  }

  /** When the experiment ends, unless a valid reading comes first. */
  get deadline(): number {
    const { run, options } = this;
    if (!run || options.plant !== 'process') return Infinity;
    return run.isWatched ? Infinity : run.sensor.deadline(this.driveOf(run));
  }

  /** Returns why the sensor has failed, if its deadline has passed. */
  failureAt(now: number): string | undefined {
    const { run } = this;
    return run && now >= this.deadline ? run.sensor.markFailed(this.driveOf(run)) : undefined;
  }

  hasSensor(topic: string): boolean {
    return this.sensorTopics.has(topic);
  }

  /** Without a topic, the experiment runs on the topic of the next reading. */
  start(topic: string): void {
    [this.requestedTopic, this.run] = [topic, undefined];
    this.tuner.start();
  }

  /** Ends the experiment, and returns the output to leave the plant at, if that needs changing. */
  stop(): number | undefined {
    const output = this.tuner.stop();
    const isDriving = this.run?.isDriving && this.options.plant === 'process';
    this.run = undefined;
    return isDriving ? this.options.low : output;
  }

  leaveSensorToController(): void {
    if (this.run) this.run.isWatched = true;
  }

  /** Returns the reason why this message ends the experiment, if it does. */
  reasonToEnd({ topic, reset, enable, setpoint, measurement, unreadable }: ControllerInput): string | undefined {
    const own = this.run?.topic ?? this.requestedTopic;
    const isForAll = !measurement && !unreadable && (!topic || this.sensorTopics.size <= 1);
    if (!this.running || (topic !== own && !isForAll)) return undefined;
    if (enable === false) return 'manual mode';
    if (reset && !measurement) return 'a reset';
    const change = (setpoint ?? NaN) - (this.run?.setpoint ?? NaN);
    if (change < 0) return 'a lower setpoint';
    return change > 0 && this.options.effect === 'lowers' ? 'a higher setpoint' : undefined;
  }

  /** Records the message's setpoint and topic, and returns whether it is a reading for the experiment. */
  route({ topic, setpoint, measurement, unreadable }: ControllerInput, now: number): boolean {
    if (setpoint !== undefined) this.keepSetpoint(topic, setpoint);
    // A `start` may have the topic of its button, which is not a sensor's topic. It then means the only sensor.
    const isOnlySensor = !topic || (this.sensorTopics.size === 1 && this.hasSensor(topic));
    if (measurement && this.sensorTopics.size < MAX_TOPICS) this.sensorTopics.add(topic);
    if (!this.running || !(measurement || unreadable)) return false;

    if (!this.run && measurement && (['', topic].includes(this.requestedTopic) || isOnlySensor)) {
      this.run = {
        topic,
        setpoint: this.setpointOf(topic),
        sensor: new SensorMonitor({}, now),
        isDriving: false,
        isWatched: false,
      };
    }
    return this.run?.topic === topic;
  }

  /** Takes a reading for which `route` returned true. After an error, call `stop`. */
  take({ measurement, unreadable }: ControllerInput, now: number, time: number): TunerTurn | undefined {
    const run = this.run!;
    const isValid =
      this.options.plant !== 'process' || run.sensor.take(measurement?.value ?? unreadable!, run.setpoint, now);
    const turn = measurement && isValid ? this.tuner.take(measurement, time, run.setpoint) : undefined;
    if (turn) run.isDriving = true;
    return turn;
  }

  /** The experiment uses full power, and never waits for a reading beyond its own time limit. */
  private driveOf({ sensor }: Run): Drive {
    const limited = { power: 1, sensorTimeout: this.options.timeLimit };
    return sensor.deadline(limited) < sensor.deadline({ power: 1 }) ? limited : { power: 1 };
  }

  private setpointOf(topic: string): number | undefined {
    const { setpoints, options } = this;
    if (options.plant !== 'process') return undefined;
    const shared = this.sensorTopics.size > 1 ? (setpoints.get('') ?? options.setpoint) : this.setpoint;
    return topic ? (setpoints.get(topic) ?? shared) : shared;
  }

  private keepSetpoint(topic: string, setpoint: number): void {
    this.setpoint = setpoint;
    if (!topic) this.setpoints.clear();
    if (this.setpoints.has(topic) || this.setpoints.size < MAX_TOPICS) this.setpoints.set(topic, setpoint);
  }
}
