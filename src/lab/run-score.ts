/** The score of one run, of a fleet or of a controller. */
import * as v from 'valibot';
import type { Message } from '../messages';
import { isRecord, readNumber } from '../values';
import { ControlScore } from './control-score';
import { FleetScore, observationOf, type FleetScoreOptions, type FleetSnapshot } from './fleet-score';

export interface ScoreOptions extends FleetScoreOptions {
  band: number;
  /** Samples to leave out at the start of each run, and how many to score after them. */
  skip: number;
  limit: number | undefined;
}

export type ScoredSample =
  | { plant: 'fleet'; observation: FleetSnapshot }
  | { plant: 'consumer' | 'other'; timestamp: number; setpoint: number; measured: number };

export type PlantKind = ScoredSample['plant'];

/** A figure is `null` when the samples cannot tell it. */
export type Figures = Record<string, number | null>;

export const savedScore = v.object({
  plant: v.picklist(['fleet', 'consumer', 'other']),
  seen: v.number(),
  scored: v.number(),
  totals: v.record(v.string(), v.number()),
  figures: v.record(v.string(), v.nullable(v.number())),
  /** Version 0.2.0 did not save this. */
  method: v.optional(v.string()),
});

type SavedScore = v.InferOutput<typeof savedScore>;

export class RunScore {
  seen = 0;
  scored = 0;
  private readonly score: FleetScore | ControlScore;
  /** These are saved with a run, because its figures must not change when the options are changed later. */
  private knownFigures: Figures | undefined;
  private knownMethod: string | undefined;

  constructor(
    readonly plant: PlantKind,
    private readonly options: ScoreOptions,
  ) {
    this.score = plant === 'fleet' ? new FleetScore(options) : new ControlScore(options.band);
  }

  static restore(
    { plant, seen, scored, totals, figures, method }: Required<SavedScore>,
    options: ScoreOptions,
  ): RunScore {
    const run = Object.assign(new RunScore(plant, options), { seen, scored });
    for (const name of Object.keys(run.score.totals)) if (!(name in totals)) throw new Error(`a score lacks ${name}`);
    Object.assign(run.score.totals, totals);
    run.knownFigures = figures;
    run.knownMethod = method;
    return run;
  }

  /** It has had all the samples that are scored. */
  get isFull(): boolean {
    return this.scored >= (this.options.limit ?? Infinity);
  }

  /** For a controller, it is the same for runs with the same setpoints. */
  get setpointSum(): number {
    return this.score instanceof ControlScore ? this.score.totals.setpoints : 0;
  }

  /** The options that its cost or RMSE depends on. Runs can be ranked together only if these are the same. */
  get method(): string {
    const { shortfallCost, skip, limit } = this.options;
    return this.knownMethod ?? [this.plant === 'fleet' ? shortfallCost : '', skip, limit].join();
  }

  get figures(): Figures {
    return (this.knownFigures ??= this.computeFigures());
  }

  add(sample: ScoredSample): void {
    if (this.seen++ < this.options.skip || this.isFull) return;
    this.scored++;
    this.knownFigures = this.knownMethod = undefined;
    if (sample.plant === 'fleet') (this.score as FleetScore).add(sample.observation);
    else (this.score as ControlScore).add(sample.timestamp, sample.setpoint, sample.measured);
  }

  state(): SavedScore {
    const { plant, seen, scored, figures, method } = this;
    return { plant, seen, scored, totals: { ...this.score.totals }, figures, method };
  }

  private computeFigures(): Figures {
    const result = this.score.result();
    const all = 'instanceSeconds' in result ? { ...result, instanceHours: result.instanceSeconds / 3600 } : result;
    const rounded = (value: number | null): number | null =>
      value !== null && Number.isFinite(value) ? Number(value.toPrecision(7)) : null;
    return Object.fromEntries(Object.entries(all).map(([name, value]) => [name, rounded(value as number | null)]));
  }
}

export function readScoredSample(msg: Message, timestamp: number): ScoredSample {
  if (msg.fleet !== undefined) return { plant: 'fleet', observation: observationOf(msg, timestamp) };

  const control = isRecord(msg.control) ? msg.control : undefined;
  const measured = control ? readNumber(control.measured, 'msg.control.measured') : readNumber(msg.payload);
  const setpoint = msg.target ?? (control ? control.setpoint : msg.setpoint);
  if (setpoint === undefined) throw new Error("nothing to score: wire a fleet's samples or a controller's output here");
  const plant = isRecord(msg.consumer) ? 'consumer' : 'other';
  return { plant, timestamp, setpoint: readNumber(setpoint, 'the setpoint'), measured };
}
