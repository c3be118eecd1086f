/** Bounds the time that a node spends on fitting long series again. It counts samples, so any machine gives the same forecasts. */

/** How many samples may be fitted while each topic gets one sample. That takes about 20 ms. */
const SAMPLES_PER_ROUND = 5000;
/** The largest budget, for a moment in which many series change. It covers twenty such fits, or two of the longest series. */
const MAX_SAVED_SAMPLES = 100_800;
/** A series with fewer samples is quick to fit, and learns much from each fit. */
const MIN_BUDGETED_SAMPLES = 1000;

export class FitBudget {
  private saved = MAX_SAVED_SAMPLES;

  /** To be called for each sample that comes. */
  earn(topics: number): void {
    this.saved = Math.min(MAX_SAVED_SAMPLES, this.saved + SAMPLES_PER_ROUND / topics);
  }

  /** Whether a series of this length may be fitted now. If so, the fit is subtracted from the budget. */
  spend(samples: number): boolean {
    if (samples < MIN_BUDGETED_SAMPLES) return true;
    if (samples > this.saved) return false;
    this.saved -= samples;
    return true;
  }
}
