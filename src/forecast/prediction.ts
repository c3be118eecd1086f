/** A forecast for each step ahead, with its 80 % band. */
export interface Prediction {
  values: number[];
  lower: number[];
  upper: number[];
}

/** The paper's cycle, assumed until a series shows its own interval. */
export const ASSUMED_INTERVAL_MS = 10_000;
