/** Connects one `forecast` node to its series, which are stored in the thread that all such nodes share. */
import * as v from 'valibot';
import { MAX_TOPICS, type SeriesInput } from '../../forecast/topics';
import type { SeasonalForecast } from '../../messages';
import { Thread } from '../../runtime/thread';
import { BatchQueue } from './batch-queue';
import { savedSeriesSchema, type SavedSeries } from './saved-series';
import type { StoreKey, SeasonalService } from './seasonal-worker';

/** Each call that saves series asks for at most this many topics. */
const TOPICS_PER_CALL = 200;
/** A fit allocates much short-lived memory. With the default of 48 MB, most of the thread's memory would be unused. */
const YOUNG_GENERATION_MB = 16;
/** Fits are postponed while this many messages are waiting. It is a count, so that a slow machine gives the same forecasts. */
const OVERLOAD_BACKLOG = 20_000;
/**
 * Waking the thread costs more than a forecast, so samples are gathered for this share of their topic's spacing, and at
 * most this long. A simulation that waits for each answer has a short spacing, and so is not slowed.
 */
const GATHERING = { share: 1 / 30, maxMs: 30 };

const users = new Set<SeasonalTopics>();
const thread = new Thread<SeasonalService>(require.resolve('./seasonal-worker'), {
  resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
  onCrash: (reason) => users.forEach((user) => user.onCrash(reason)),
});
let opened = 0;

/** Calls `restore` with the saved entries, if there are any, and gives what it returns. */
export type LoadEntries = (restore: (entries: unknown[]) => Promise<number>) => Promise<number | undefined>;

export class SeasonalTopics {
  readonly requests: BatchQueue<SeriesInput, SeasonalForecast | null>;
  /** The thread has received the saved series. After a crash, they are sent again. */
  loaded = false;
  /** About how many samples there were at the last save. */
  savedSamples = 0;
  private readonly key: StoreKey;
  private readonly arrivals = new Map<string, number>();

  constructor(
    settings: Omit<StoreKey, 'id'>,
    private readonly loadEntries: LoadEntries,
    private readonly warn: (text: string) => void,
  ) {
    this.key = { ...settings, id: opened++ };
    const heldBy = ({ array, past }: SeriesInput): number => (array ?? past)?.values.length ?? 0;
    this.requests = new BatchQueue({
      run: async (requests) => {
        if (!this.loaded) await this.load();
        return thread.call('answer', [this.key, requests, this.requests.waiting > OVERLOAD_BACKLOG]);
      },
      heldBy,
      // A batch is answered only as far as the first slow fit, and the rest is sent again.
      passedBy: (request) => 10 * heldBy(request) + 3 * settings.horizon,
    });
    users.add(this);
  }

  /** A command is answered with `null`. */
  answer(input: SeriesInput): Promise<SeasonalForecast | null> {
    const [{ topic }, now] = [input.marks, performance.now()];
    const spacing = now - (this.arrivals.get(topic) ?? now);
    if (this.arrivals.size > MAX_TOPICS) this.arrivals.clear();
    this.arrivals.set(topic, now);
    return this.requests.push(input, Math.min(GATHERING.maxMs, GATHERING.share * spacing));
  }

  /** Gives the number of series that were saved. */
  async load(): Promise<number> {
    const count = await this.loadEntries(async (entries) => {
      try {
        for (const entry of entries) await thread.call('restore', [this.key, v.parse(savedSeriesSchema, entry)]);
        return entries.length;
      } catch (error) {
        await this.discard();
        throw error;
      }
    });
    this.loaded = true;
    return count ?? 0;
  }

  /** Called when the thread has crashed and its series are lost. */
  onCrash(reason: string): void {
    this.loaded = false;
    this.warn(
      `The forecasting thread has crashed. The node continues from its last save, and newer samples are lost: ${reason}`,
    );
  }

  async *entries(): AsyncGenerator<SavedSeries> {
    const topics = await thread.call('topics', [this.key]);
    this.savedSamples = 0;
    for (let done = 0; done < topics.length;) {
      const { saved, covered } = await thread.call('save', [this.key, topics.slice(done, done + TOPICS_PER_CALL)]);
      for (const { values } of saved) this.savedSamples += Buffer.byteLength(values, 'base64') / 8;
      yield* saved;
      done += covered;
    }
    if (!this.loaded) throw new Error('its thread has stopped');
  }

  /** Removes the series from the thread. Save them before you call this. */
  async close(): Promise<void> {
    users.delete(this);
    await (users.size ? this.discard() : thread.terminate());
  }

  private async discard(): Promise<void> {
    // If the thread ends first, as when the last node closes meanwhile, the series have gone with it.
    if (thread.running) await thread.call('close', [this.key]).catch(() => {});
  }
}
