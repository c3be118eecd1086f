import { isReset, type Message } from '../messages';
import { readSample } from '../scaling/sample';
import { describe, isRecord, parseNumber, readNumber } from '../values';
import { ControlScore } from './control-score';
import { FleetScore, type FleetScoreOptions, type Observation } from './fleet-score';

export interface ScoreboardOptions extends FleetScoreOptions {
  band: number;
  /** Samples to leave out at the start of each run, and how many to score after them. */
  skip: number;
  limit: number | undefined;
  /** Run → column → the value to show beside ours. */
  reference: Record<string, unknown>;
}

export type Row = Record<string, string | number | null>;

interface Entry {
  score: FleetScore | ControlScore;
  seen: number;
  scored: number;
  last: number;
  complete: boolean;
}

const MOST_RUNS = 1000;

/** Keeps a score for each run, by `msg.run`. */
export class Scoreboard {
  private readonly runs = new Map<string, Entry>();

  constructor(private readonly options: ScoreboardOptions) {}

  clear(run: unknown): void {
    if (run === undefined) this.runs.clear();
    else this.runs.delete(nameOf(run));
  }

  /** Returns the samples that the run has had. A sample after a run's last, or from before its latest, begins it anew. */
  add(msg: Message, timestamp: number): number {
    const name = nameOf(msg.run);
    const reading = read(msg, timestamp);
    const kind = 'setpoint' in reading ? ControlScore : FleetScore;
    let entry = this.runs.get(name);
    if (!entry || entry.complete || isReset(msg) || timestamp < entry.last || !(entry.score instanceof kind)) {
      if (!entry && this.runs.size >= MOST_RUNS) throw new Error(`there are ${MOST_RUNS} runs already: send reset`);
      const score = kind === ControlScore ? new ControlScore(this.options.band) : new FleetScore(this.options);
      this.runs.set(name, (entry = { score, seen: 0, scored: 0, last: timestamp, complete: false }));
    }
    const { skip, limit = Infinity } = this.options;
    Object.assign(entry, { last: timestamp, complete: msg.complete === true });
    if (entry.seen++ < skip || entry.scored >= limit) return entry.seen;
    entry.scored++;
    if ('setpoint' in reading) (entry.score as ControlScore).add(timestamp, reading.setpoint, reading.measured);
    else (entry.score as FleetScore).add(reading);
    return entry.seen;
  }

  rows(): Row[] {
    const scored = [...this.runs].filter(([, entry]) => entry.scored);
    return scored.map(([run, { score, scored: samples }]) => {
      const row: Row = { run, samples };
      const paper = this.options.reference[run];
      for (const [column, value] of Object.entries(score.result()) as [string, number | null][]) {
        row[column] = value === null ? null : Number(value.toPrecision(7));
        if (isRecord(paper) && column in paper) row[`paper ${column}`] = parseNumber(paper[column]) ?? null;
      }
      return row;
    });
  }
}

function nameOf(run: unknown): string {
  if (run == null) return 'run';
  if ((typeof run === 'string' && run.length <= 200) || typeof run === 'number') return String(run);
  throw new Error(`msg.run must be a name of at most 200 characters, but is ${describe(run)}`);
}

function read(msg: Message, timestamp: number): Observation | { setpoint: number; measured: number } {
  const { fleet, decision, control, actual } = msg;
  if (fleet === undefined) {
    const measured = isRecord(control) ? readNumber(control.measured, 'msg.control.measured') : readNumber(msg.payload);
    const setpoint = msg.target ?? (isRecord(control) ? control.setpoint : msg.setpoint);
    if (setpoint === undefined)
      throw new Error("nothing to score: wire a fleet's samples or a controller's output here");
    return { setpoint: readNumber(setpoint, 'the setpoint'), measured };
  }
  // A simulated fleet whose readings come late also tells what is true now.
  const now = isRecord(actual) ? { ...(fleet as object), requests: actual.requests } : fleet;
  const payload = [actual, decision].find(isRecord)?.cpu ?? msg.payload;
  const { cpu, ready, booting, requests } = readSample({ payload, fleet: now }, timestamp);
  const latency = parseNumber((now as Observation).requests?.latency);
  const unserved = requests?.served ? Math.max(1, requests.offered / requests.served) : 1;
  const demand = (cpu / 100) * ready * unserved;
  return { timestamp, cpu, ready, booting, demand, requests: requests && { ...requests, latency } };
}
