/** Where one run ends and the next begins. Charts and scores both follow this, so that their runs are the same. */
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { isReset, type Message } from '../messages';
import { describe, shorten } from '../values';
import { labelsOf, type Setup } from './labels';
import { isTime } from '../messages/time';

const MAX_NAME_LENGTH = 200;

export const savedHeader = v.object({
  id: v.number(),
  name: v.string(),
  setup: v.record(v.string(), v.string()),
  load: v.string(),
  start: v.custom<number>(isTime),
  latest: v.custom<number>(isTime),
  /** An abandoned run was followed by another of its name before it was complete. */
  progress: v.picklist(['open', 'complete', 'abandoned']),
});

export type RunHeader = v.InferOutput<typeof savedHeader>;

export interface KeptRun<Content> {
  header: RunHeader;
  content: Content;
}

export interface RunListOptions<Content> {
  /** Above this many runs, the oldest is deleted. */
  limit: number;
  /** The settings that are deployed now. */
  readSetup(): Setup;
  isSame(one: Content, other: Content): boolean;
}

/** `msg.run` as text, or `undefined` if there is none. */
export function runNameOf({ run }: Message): string | undefined {
  if (run == null || run === '') return undefined;
  if ((typeof run === 'string' && run.length <= MAX_NAME_LENGTH) || typeof run === 'number') return String(run);
  throw new Error(`msg.run must be a name of at most ${MAX_NAME_LENGTH} characters, but is ${describe(run)}`);
}

export class RunList<Content> {
  /** Oldest first. */
  runs: KeptRun<Content>[] = [];
  /** By name, the run that had the latest sample. */
  private readonly current = new Map<string, KeptRun<Content>>();
  private cachedLabels: string[] | undefined;

  constructor(private readonly options: RunListOptions<Content>) {}

  /** A label for each of `runs`. */
  get labels(): string[] {
    return (this.cachedLabels ??= labelsOf(this.runs.map((run) => run.header)));
  }

  restore(header: RunHeader, content: Content): void {
    this.append({ header, content });
  }

  /** After a deploy or a restart, an open run goes on only if the settings are still its own. */
  checkSetup(): void {
    const setup = this.options.readSetup();
    for (const [name, { header }] of this.current) if (!isDeepStrictEqual(header.setup, setup)) this.abandon(name);
  }

  /** The run that this sample goes on with, if any. A sample that begins a run ends the one before it. */
  continuedBy(name: string, msg: Message, time: number): KeptRun<Content> | undefined {
    const run = this.current.get(name);
    if (!run) return undefined;
    // One sample may come by two wires, as itself and as the decision made on it.
    const isSameSample = msg.timestamp != null && time === run.header.latest;
    if (!isSameSample && (isReset(msg) || msg.first === true)) this.abandon(name);
    return run.header.progress === 'open' || (isSameSample && run.header.progress === 'complete') ? run : undefined;
  }

  begin(name: string, msg: Message, time: number, content: Content): KeptRun<Content> {
    this.abandon(name);
    const id = Math.max(0, ...this.runs.map((run) => run.header.id)) + 1;
    const load = typeof msg.load === 'string' ? shorten(msg.load, MAX_NAME_LENGTH) : '';
    const setup = this.options.readSetup();
    return this.append({ header: { id, name, setup, load, start: time, latest: time, progress: 'open' }, content });
  }

  /** Notes a sample that has been added to the run's content. A run that exactly repeats an earlier run replaces it. */
  advance(run: KeptRun<Content>, msg: Message, time: number): void {
    run.header.latest = Math.max(run.header.latest, time);
    if (msg.complete !== true) return;
    run.header.progress = 'complete';

    const original = this.runs.find((other) => other !== run && this.isRepeat(run, other));
    if (!original) return;
    run.header.id = original.header.id;
    this.replaceRuns(this.runs.filter((other) => other !== run).map((other) => (other === original ? run : other)));
  }

  /** Forgets every run of this name, or without one every run. */
  forget(name?: string): void {
    this.replaceRuns(name === undefined ? [] : this.runs.filter((run) => run.header.name !== name));
  }

  private isRepeat({ header, content }: KeptRun<Content>, other: KeptRun<Content>): boolean {
    const { name, load, setup, progress } = other.header;
    const isAlike = progress === 'complete' && name === header.name && load === header.load;
    return isAlike && isDeepStrictEqual(setup, header.setup) && this.options.isSame(content, other.content);
  }

  private abandon(name: string): void {
    const header = this.current.get(name)?.header;
    if (header?.progress === 'open') header.progress = 'abandoned';
  }

  private append(run: KeptRun<Content>): KeptRun<Content> {
    // Runs that share one setup are labelled in one pass over it.
    const previous = this.runs.at(-1)?.header.setup;
    if (previous && isDeepStrictEqual(previous, run.header.setup)) run.header.setup = previous;

    if (run.header.progress === 'open') this.current.set(run.header.name, run);
    this.runs.push(run);
    this.cachedLabels = undefined;
    if (this.runs.length > this.options.limit) this.replaceRuns(this.runs.slice(1));
    return run;
  }

  private replaceRuns(runs: KeptRun<Content>[]): void {
    const kept = new Set(runs);
    for (const [name, run] of this.current) if (!kept.has(run)) this.current.delete(name);
    this.runs = runs;
    this.cachedLabels = undefined;
  }
}
