/** The thread that fits models. It keeps nothing between batches. */
import { parentPort } from 'node:worker_threads';
import { reasonOf } from '../../values';
import { autoArima, fixedArima } from '../auto-arima';
import type { Method } from '../method';
import { orderOf, predict, type Model, type Order, type Prediction } from '../model';

export interface Job {
  series: Float64Array;
  /** An earlier fit to use in place of a new one. */
  model?: Model;
}

export interface Batch {
  method: Method;
  jobs: Job[];
}

export interface Result {
  prediction: Prediction & { order: Order };
  /** Absent for a seasonal fit, whose coefficients the package keeps to itself. */
  model?: Model;
}

export type Outcome = Result | { error: string };

/** After this long the worker answers with the jobs it has done, so that results flow out steadily. */
const SLICE_MS = 10;

async function run({ series, model }: Job, { horizon, order, drift, season }: Method): Promise<Result> {
  if (season) {
    const { forecastSeasonal } = await import('./seasonal.js');
    return { prediction: forecastSeasonal(series, order, season, drift, horizon) };
  }
  model ??= order ? fixedArima(series, order, drift) : autoArima(series);
  return { model, prediction: { ...predict(model, series, horizon), order: orderOf(model) } };
}

function fail(): never {
  throw new Error('This seasonal order cannot be fitted to the series: try a lower one');
}

async function answer({ method, jobs }: Batch): Promise<void> {
  const deadline = performance.now() + SLICE_MS;
  const outcomes: Outcome[] = [];
  for (const job of jobs) {
    try {
      outcomes.push(await run(job, method));
    } catch (error) {
      // After a trap the package's memory cannot be trusted, so this thread ends and the pool starts another.
      if ((error as Error).name === 'RuntimeError') return queueMicrotask(fail);
      outcomes.push({ error: reasonOf(error) });
    }
    if (performance.now() > deadline) break;
  }
  parentPort?.postMessage(outcomes);
}

parentPort?.on('message', (batch: Batch) => void answer(batch));
