/** The thread that fits ARIMA models. It keeps nothing between batches. */
import type { ArimaMethod } from '../../forecast/arima/method';
import { regressionArima, type RegressionFit, type RegressorColumn } from '../../forecast/arima/regression';
import type { ArimaPrediction } from '../../forecast/arima/stable';
import { serve } from '../../runtime/serve';
import { outcomesOf, type ResultOrError } from './outcomes';

export interface ArimaJob {
  series: Float64Array;
  regressors: RegressorColumn[];
  /** How many steps after the series' end the forecast begins. */
  gap: number;
  /** A fit to use in place of a new one. */
  earlier?: RegressionFit;
}

export interface ArimaResult {
  fit: RegressionFit;
  prediction: ArimaPrediction;
  reused: boolean;
}

function run({ series, regressors, gap, earlier }: ArimaJob, method: ArimaMethod): ArimaResult {
  const { fit, prediction } = regressionArima(
    series,
    regressors,
    { ...method, horizon: gap + method.horizon },
    earlier,
  );
  for (const all of [prediction.values, prediction.lower, prediction.upper]) all.splice(0, gap);
  return { fit, prediction, reused: fit === earlier };
}

const service = {
  /** An absent job gives `null`. */
  forecast: (method: ArimaMethod, jobs: (ArimaJob | undefined)[]): ResultOrError<ArimaResult | null>[] =>
    outcomesOf(jobs, (job) => (job ? run(job, method) : null)),
};

export type ArimaService = typeof service;

serve(() => service);
