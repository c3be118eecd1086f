import type { Track } from './track';

/**
 * How much better than "as now" each kind must do in a backtest of one trial, as the logarithm of a ratio of errors.
 * More trials ask for less. Chosen so that a random walk, on which any of them wins by chance, costs about 2 %.
 */
export const BOLDNESS = { profile: 0.2, autoregression: 0.35, level: 0.5, trend: 0.9 };

/** A simple way to forecast, in a few variants that share their work. Each variant is a member of the ensemble. */
export interface Predictor {
  variants: number;
  /** The fewest values that it can forecast from, and the most that it looks back. */
  needs: number;
  lookback: number;
  /** See `BOLDNESS`. */
  boldness: number;
  /** Fills a row for each variant with what follows the first `origin` values of `track`, and reads no later value. */
  predict(track: Track, origin: number, rows: Float64Array[]): void;
}
