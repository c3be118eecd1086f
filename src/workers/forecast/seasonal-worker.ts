/** The thread that holds the series of every `forecast` node, each node's in a bank of its own. */
import { SeriesBank } from '../../forecast/seasonal/bank';
import type { SensorSettings } from '../../forecast/seasonal/sensor';
import type { SeriesInput } from '../../forecast/topics';
import type { SeasonalForecast } from '../../messages';
import { serve } from '../../runtime/serve';
import { clockChanges } from './clock-changes';
import { outcomesOf, type ResultOrError } from './outcomes';
import { decodeSeries, encodeSeries, type SavedSeries } from './saved-series';

/** A bank is opened by the first call that names it. */
export interface BankKey extends Omit<SensorSettings, 'clockChanges'> {
  id: number;
}

/** Series are handed over for saving about this many samples at a time. */
const SAMPLES_PER_CALL = 20_000;

const banks = new Map<number, SeriesBank>();

function bankFor({ id, ...settings }: BankKey): SeriesBank {
  if (!banks.has(id)) banks.set(id, new SeriesBank({ ...settings, clockChanges }));
  return banks.get(id)!;
}

const service = {
  answer: (key: BankKey, requests: SeriesInput[], hurried: boolean): ResultOrError<SeasonalForecast | null>[] =>
    outcomesOf(requests, (request) => bankFor(key).answer(request, hurried)),

  restore(key: BankKey, saved: SavedSeries): void {
    bankFor(key).restore(saved, decodeSeries(saved));
  },

  topics: (key: BankKey): string[] => [...bankFor(key).topics.entries.keys()],

  /** The first of these series, and how many topics that covers, since some may be gone. */
  save(key: BankKey, topics: string[]): { saved: SavedSeries[]; covered: number } {
    const saved: SavedSeries[] = [];
    let [covered, samples] = [0, 0];
    for (; covered < topics.length && samples < SAMPLES_PER_CALL; covered++) {
      const entry = bankFor(key).topics.entries.get(topics[covered]);
      if (!entry) continue;
      const { run, parent, seen } = entry;
      const { state } = entry.series;
      saved.push({ topic: topics[covered], run, parent, seen, ...encodeSeries(state) });
      samples += state.values.length;
    }
    return { saved, covered };
  },

  close: ({ id }: BankKey): void => void banks.delete(id),
};

export type SeasonalService = typeof service;

serve(() => service);
