import type { Message } from '../messages';
import { brief } from '../values';
import { THESIS_RATES } from './simulated-consumer';

export interface ScheduleOptions {
  setpoints: number[];
  /** Samples spent on each setpoint. */
  samples: number;
  /** The schedule is played once for each name, or once without a name. */
  runs: string[];
  /** Repeat the setpoints, as one run without an end. */
  repeat: boolean;
  /** Tell the controller each setpoint one sample before it is scored on it. */
  ahead: boolean;
  /** The prefetch that each run starts from, if any. */
  initial: number | undefined;
  /** Map the setpoints from the thesis's plant onto the measured one. */
  scale: boolean;
}

/** What to send after a sample: on to the controller, and straight back to the consumer. */
export interface Outputs {
  forward?: Message[];
  back?: Message;
}

/** Samples averaged at each end of the plant's range. */
const CALIBRATION_SAMPLES = 4;
const THESIS_LOW = THESIS_RATES[0];
const THESIS_HIGH = THESIS_RATES[THESIS_RATES.length - 1];

/** After each `yield`, it continues when the next sample has come. */
type Script<Result = void> = Generator<Outputs, Result, void>;

/** One playing of a setpoint schedule. After its last run it holds the last setpoint. */
export class Schedule {
  /** The current step, as the status shows it. */
  stage = '';
  /** The number of samples so far, out of `total`. */
  done = 0;
  readonly total: number;
  private readonly script: Script;
  private sample: Message = {};

  constructor(private readonly options: ScheduleOptions) {
    const { setpoints, samples, runs, initial, scale } = options;
    const perRun = (options.repeat ? Infinity : setpoints.length * samples) + (initial === undefined ? 0 : 1);
    this.total = Math.max(1, runs.length) * perRun + (scale ? 2 * (CALIBRATION_SAMPLES + 1) : 0);
    this.script = this.play();
  }

  take(sample: Message): Outputs {
    this.sample = sample;
    this.done++;
    return this.script.next().value ?? {};
  }

  private *play(): Script {
    const { samples, runs, repeat, ahead, initial } = this.options;
    const { setpoints, scale } = this.options.scale ? yield* this.calibrate() : { ...this.options, scale: undefined };
    const length = repeat ? Infinity : setpoints.length * samples;
    const at = (index: number): number =>
      setpoints[Math.floor(Math.min(index, length - 1) / samples) % setpoints.length];

    const names = runs.length ? runs : [undefined];
    for (const [number, run] of names.entries()) {
      if (initial !== undefined) yield this.answer(initial);
      for (let index = 0; index < length; index++) {
        const complete = index === length - 1;
        this.stage = `${run ?? 'setpoint'} at ${brief(at(index))}`;
        Object.assign(
          this.sample,
          { setpoint: at(ahead ? index + 1 : index) },
          ahead && { target: at(index) },
          run && { run },
          scale && { scale },
          run && index === 0 && { first: true },
          complete && { complete },
        );
        yield {
          forward: index === 0 && run ? [{ reset: true, run, first: true }, this.sample] : [this.sample],
          back: complete && number === names.length - 1 ? { payload: 'stop' } : undefined,
        };
      }
    }
    for (;;) yield { forward: [Object.assign(this.sample, { setpoint: at(length) })] };
  }

  /**
   * Setpoints keep their place between the rates at prefetch 1 and 10. Those below that range keep their ratio to its
   * lower end, since a straight line could take them below zero. `scale` is the real range over the thesis's.
   */
  private *calibrate(): Script<{ setpoints: number[]; scale: number }> {
    const low = yield* this.meanRate(1);
    const high = yield* this.meanRate(THESIS_RATES.length);
    if (high <= low * 1.1) {
      const rates = `${brief(low)}/s at prefetch 1, ${brief(high)}/s at 10`;
      throw new Error(`cannot scale the setpoints: ${rates}. Fill the queue, and wire output 2 to the consumer`);
    }
    const scale = (high - low) / (THESIS_HIGH - THESIS_LOW);
    const scaled = (rate: number): number =>
      rate < THESIS_LOW ? (rate * low) / THESIS_LOW : low + (rate - THESIS_LOW) * scale;
    return { setpoints: this.options.setpoints.map(scaled), scale };
  }

  private *meanRate(prefetch: number): Script<number> {
    this.stage = `measuring prefetch ${prefetch}`;
    let sum = 0;
    yield this.answer(prefetch);
    for (let count = 0; count < CALIBRATION_SAMPLES; count++) {
      sum += Number(this.sample.payload);
      yield this.answer(prefetch);
    }
    return sum / CALIBRATION_SAMPLES;
  }

  /** Keeps the sample from the controller and answers it with a prefetch of its own. */
  private answer(prefetch: number): Outputs {
    return { back: { payload: prefetch, rateLimit: null, timestamp: this.sample.timestamp } };
  }
}
