import type { Sample } from '../scaling/sample';
import type { Demand, Timing } from './demand/types';
import type { Expectation } from './forecast/forecast';

/** What a count is chosen from. */
export interface SizingInput {
  sample: Sample;
  timing: Timing;
  demand: Demand;
  expected: Expectation;
  shortfallCost: number;
  /** The highest of the latest loads, or `undefined` while they are too few to remove an instance on. */
  recentPeak: number | undefined;
  /** The highest load so far. */
  peak: number;
}
