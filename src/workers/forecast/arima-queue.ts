/** Sends one `arima` node's requests to the threads that all such nodes share. */
import type { ArimaMethod } from '../../forecast/arima/method';
import type { RegressionFit } from '../../forecast/arima/regression';
import type { ArimaSeries, FitWindow } from '../../forecast/arima/series';
import { fillGaps } from '../../forecast/gaps';
import { Pool } from '../../runtime/pool';
import type { ArimaJob, ArimaResult, ArimaService } from './arima-worker';
import { BatchQueue } from './batch-queue';
import type { ResultOrError } from './outcomes';

/** There are several threads even on one core, so that a slow seasonal fit does not delay a scaling loop. */
const MAX_THREADS = 4;
const MAX_FIT_SECONDS = 60;
/** How many samples of a series one fit may serve. */
const MAX_REUSES = 500;

/** The threads are silent because the `arima` package prints its progress. */
const pool = new Pool<ArimaService>(require.resolve('./arima-worker'), MAX_THREADS, { silent: true });

export interface ArimaRequest {
  /** Without a window the answer is `null`, but the request still keeps its place in the order. */
  window?: FitWindow;
  /** Absent for an array, which belongs to no series. */
  series?: ArimaSeries;
  /** Its place among the samples of `series`. */
  sample: number;
}

/**
 * Every sample gets its own fit while the threads keep up. When they fall behind, only the newest sample of a series gets
 * a fit. The older samples are forecast with the series' latest model, which is a hundred times faster.
 */
export class ArimaQueue {
  readonly requests = new BatchQueue<ArimaRequest, ArimaResult | null>({
    run: (requests) => this.run(requests),
    heldBy: ({ window, series }) => (window && !series ? window.to * (1 + window.regressors.length) : 0),
    passedBy: ({ window }) =>
      window ? (2 + window.regressors.length) * (window.to - window.from) + 3 * this.method.horizon : 0,
  });
  private readonly leavePool = pool.join();
  private readonly fits = new WeakMap<ArimaSeries, { fit: RegressionFit; sample: number }>();

  constructor(private readonly method: ArimaMethod) {}

  async close(): Promise<void> {
    await this.requests.close();
    await this.leavePool();
  }

  private async run(requests: ArimaRequest[]): Promise<ResultOrError<ArimaResult | null>[]> {
    const { behind } = this.requests;
    const jobs = requests.map((request) => this.jobFor(request, behind));
    const outcomes = await pool.run(async (thread) => {
      const overdue = new AbortController();
      const advice = `Use a shorter history, season or order: the fit took over ${MAX_FIT_SECONDS} s`;
      const timer = setTimeout(() => overdue.abort(new Error(advice)), MAX_FIT_SECONDS * 1000).unref();
      return thread.call('forecast', [this.method, jobs], overdue).finally(() => clearTimeout(timer));
    });

    for (const [at, outcome] of outcomes.entries()) {
      const { series, sample } = requests[at];
      const result = 'result' in outcome ? outcome.result : null;
      if (series && result && !result.reused) this.fits.set(series, { fit: result.fit, sample });
    }
    return outcomes;
  }

  private jobFor({ window, series, sample }: ArimaRequest, behind: boolean): ArimaJob | undefined {
    if (!window) return undefined;
    const latest = behind && series && sample < series.samples ? this.fits.get(series) : undefined;
    const earlier = latest && sample > latest.sample && sample <= latest.sample + MAX_REUSES ? latest.fit : undefined;
    const { source, from, to, gap } = window;
    const steps = gap + this.method.horizon;
    const regressors = window.regressors.map(({ name, source, coming }) => {
      const values = new Float64Array(to - from + steps).fill(NaN);
      values.set(source.slice(from, to));
      values.set(coming.slice(0, steps), to - from);
      // Beyond the last value that is known, a regressor stays as it is.
      return { name, values: fillGaps(values) };
    });
    return { series: new Float64Array(source.slice(from, to)), regressors, gap, earlier };
  }
}
