import type { Track } from './track';

/**
 * How much better than the last value each kind of predictor must do in one trial, as the logarithm of a ratio of errors.
 * The penalty shrinks with more trials. The values keep the extra error on a random walk at about 2 %.
 */
export const PENALTY = { profile: 0.2, autoregression: 0.35, level: 0.5, trend: 0.9 };

/** A simple way to forecast, in a few variants that share their work. Each variant is a member of the ensemble. */
export interface Predictor {
  variants: number;
  /** The fewest values that it can forecast from, and the most that it looks back. */
  needs: number;
  lookback: number;
  /** See `PENALTY`. */
  penalty: number;
  /** Fills a row for each variant with what follows the first `origin` values of `track`, and reads no later value. */
  predict(track: Track, origin: number, rows: Float64Array[]): void;
}
