/** The steps of tuning: wait for a sample, run an experiment, calculate the gains, and send them. */
import { brief } from '../../values';
import { whyRateCannotRise, type GainsOrigin, type Measurement } from '../input';
import type { Gains } from '../law';
import { NO_SETPOINT } from '../loop';
import type { designForPrefetch } from './prefetch-design';
import { alternation, staircase } from './prefetch-experiment';
import type { designForProcess } from './process-design';
import { RelayExperiment, SWITCHES, type RelayOptions } from './relay';
import { defines, type PidForm, type TuningMethod, type TunedPlant, type Rule } from './rules';

export interface TunerOptions extends Omit<RelayOptions, 'setpoint'> {
  plant: TunedPlant;
  method: TuningMethod;
  form: PidForm;
  setpoint?: number;
  experiment: 'alternation' | 'staircase';
  samples?: number;
}

type Promised<Design extends (...parameters: never[]) => unknown> = (
  ...parameters: Parameters<Design>
) => Promise<ReturnType<Design>>;

/** Calculates gains without blocking the flows. */
export interface Designer {
  prefetch: Promised<typeof designForPrefetch>;
  process: Promised<typeof designForProcess>;
}

export interface Tuned {
  gains: Gains;
  /** What the experiment showed of the plant. */
  tuning: GainsOrigin & Record<string, unknown>;
  /** Why the gains must not be applied. */
  instability?: string;
}

/** The output for the plant, with the experiment's progress. At the end, it has a promise of the gains instead. */
export type TunerTurn = { output: number } & ({ progress: string } | { tuned: Promise<Tuned | undefined> });

interface Experiment {
  /** The next output and the progress, or `undefined` at the end. */
  next(measurement: Measurement, time: number): { output: number; progress: string } | undefined;
  /** The output to leave the plant at, if the experiment has moved it. */
  leaveAt(): number | undefined;
  design(interval: number): Promise<Tuned>;
}

/** Samples in a row that may be from before a new prefetch, as they are when Node-RED is busy. */
const MAX_MISSED_SAMPLES = 3;

export class Tuner {
  private trial: { experiment?: Experiment; times: number[]; samples: number; designing: boolean } | undefined;
  /** The consumer's prefetch from before the experiment. A restart keeps it. */
  private prefetchBefore: number | undefined;

  constructor(
    private readonly options: TunerOptions,
    private readonly designer: Designer,
  ) {
    const { plant, method, form } = options;
    if (plant === 'process' && method === 'root-locus')
      throw new Error('Choose another Method: this one is for a consumer');
    if (!defines(method, form)) throw new Error('This method has no rule for P alone: choose PI or PID');
  }

  get running(): boolean {
    return this.trial !== undefined;
  }

  start(): void {
    this.trial = { times: [], samples: 0, designing: false };
  }

  /** Ends the experiment, and returns the output to leave the plant at, if that needs changing. */
  stop(): number | undefined {
    const output = this.trial?.designing ? undefined : this.trial?.experiment?.leaveAt();
    this.trial = this.prefetchBefore = undefined;
    return output;
  }

  /** Takes a sample while it is running. `time` is in milliseconds. After an error, call `stop`. */
  take(measurement: Measurement, time: number, setpoint = this.options.setpoint): TunerTurn | undefined {
    const { trial } = this;
    if (!trial || trial.designing) return undefined;
    const experiment = (trial.experiment ??=
      this.options.plant === 'process' ? this.onProcess(setpoint) : this.onPrefetch());
    trial.times[trial.samples++ ? 1 : 0] = time;
    const next = experiment.next(measurement, time);
    if (next) return next;

    trial.designing = true;
    const interval = Math.max(0.001, (trial.times[1] - trial.times[0]) / (trial.samples - 1) / 1000);
    const conclude = async (): Promise<Tuned | undefined> => {
      try {
        const tuned = await experiment.design(interval);
        return this.trial === trial ? tuned : undefined;
      } finally {
        if (this.trial === trial) this.stop();
      }
    };
    return { output: experiment.leaveAt()!, tuned: conclude() };
  }

  private onPrefetch(): Experiment {
    const { method, form, experiment, samples } = this.options;
    const climbs = method === 'root-locus' || experiment === 'staircase';
    const sequence = climbs ? staircase(samples ?? 30) : alternation(samples ?? 10);
    let last: ReturnType<typeof sequence.next> | undefined;
    let [taken, missed] = [0, 0];
    return {
      next: (measurement) => {
        const prefetch = measurement.consumer?.prefetch;
        this.prefetchBefore ??= prefetch;
        // The first sample is from before the experiment.
        missed = last && !last.done && !isAt(last.value, measurement, missed) ? missed + 1 : 0;
        if (!last || !missed) last = sequence.next(measurement.value);
        return last.done ? undefined : { output: last.value, progress: `sample ${++taken}, at prefetch ${last.value}` };
      },
      leaveAt: () => last && (this.prefetchBefore ?? 1),
      design: async (interval) => {
        const { gains, ...found } = await this.designer.prefetch(last?.done ? last.value : [], method, form);
        const instability = found.stable ? undefined : `give a pole of ${brief(found.largestPole)}. Try AMIGO`;
        return { gains, tuning: { ...found, timeBase: 'samples', interval }, instability };
      },
    };
  }

  private onProcess(setpoint: number | undefined): Experiment {
    const { options } = this;
    if (setpoint === undefined) throw new Error(NO_SETPOINT);
    const relay = new RelayExperiment({ ...options, setpoint });
    return {
      next({ value, consumer }, time) {
        if (consumer) throw new Error('set "Tune for" to a consumer\'s prefetch: this is a consumer\'s sample');
        const output = relay.next(value, time);
        const progress = `${relay.switches.length} of ${SWITCHES} swings: ${brief(value)} → ${brief(output)}`;
        return relay.done ? undefined : { output, progress };
      },
      leaveAt: () => (relay.done ? relay.meanOutput : relay.points.length ? options.low : undefined),
      design: async (interval) => {
        const method = options.method as Rule;
        const { gains, ...found } = await this.designer.process(relay.points, relay.switches, method, options.form);
        return { gains, tuning: { ...found, timeBase: 'seconds', interval, output: relay.meanOutput } };
      },
    };
  }
}

/** Whether the sample was taken at the prefetch that was asked for. It throws if the experiment cannot go on. */
function isAt(asked: number, measurement: Measurement, missed: number): boolean {
  const stuck = whyRateCannotRise(measurement);
  if (stuck) throw new Error(`cannot tune: ${stuck}. Messages must be waiting during the whole experiment`);
  const prefetch = measurement.consumer?.prefetch;
  if (!prefetch || prefetch === asked) return true;
  if (missed < MAX_MISSED_SAMPLES) return false;
  throw new Error(`cannot tune: wire output 1 to the consumer. Prefetch ${asked} was asked for, but it is ${prefetch}`);
}
