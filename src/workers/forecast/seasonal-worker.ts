/** The thread that holds the series of all `forecast` nodes. Each node has its own store. */
import { SeriesStore } from '../../forecast/seasonal/series-store';
import type { SensorSettings } from '../../forecast/seasonal/sensor';
import type { SeriesInput } from '../../forecast/topics';
import type { SeasonalForecast } from '../../messages';
import { serve } from '../../runtime/serve';
import { clockChanges } from './clock-changes';
import { outcomesOf, type ResultOrError } from './outcomes';
import { decodeSeries, encodeSeries, type SavedSeries } from './saved-series';

/** A store is created by the first call that names it. */
export interface StoreKey extends Omit<SensorSettings, 'clockChanges'> {
  id: number;
}

/** Series are handed over for saving about this many samples at a time. */
const SAMPLES_PER_CALL = 20_000;

const stores = new Map<number, SeriesStore>();

function storeFor({ id, ...settings }: StoreKey): SeriesStore {
  if (!stores.has(id)) stores.set(id, new SeriesStore({ ...settings, clockChanges }));
  return stores.get(id)!;
}

const service = {
  answer: (key: StoreKey, requests: SeriesInput[], isOverloaded: boolean): ResultOrError<SeasonalForecast | null>[] =>
    outcomesOf(requests, (request) => storeFor(key).answer(request, isOverloaded)),

  restore(key: StoreKey, saved: SavedSeries): void {
    storeFor(key).restore(saved, decodeSeries(saved));
  },

  topics: (key: StoreKey): string[] => [...storeFor(key).topics.entries.keys()],

  /**
   * Gives the first of these series. `covered` is the number of topics that were handled, including topics that no longer
   * exist.
   */
  save(key: StoreKey, topics: string[]): { saved: SavedSeries[]; covered: number } {
    const saved: SavedSeries[] = [];
    let [covered, samples] = [0, 0];
    for (; covered < topics.length && samples < SAMPLES_PER_CALL; covered++) {
      const entry = storeFor(key).topics.entries.get(topics[covered]);
      if (!entry) continue;
      const { run, parent, seen } = entry;
      const { state } = entry.series;
      saved.push({ topic: topics[covered], run, parent, seen, ...encodeSeries(state) });
      samples += state.values.length;
    }
    return { saved, covered };
  },

  close: ({ id }: StoreKey): void => void stores.delete(id),
};

export type SeasonalService = typeof service;

serve(() => service);
