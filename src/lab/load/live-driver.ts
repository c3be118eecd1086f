import type { Fleet } from '../../fleet/types';
import { join } from '../../runtime/listeners';
import type { Rig } from '../rig';
import type { Driver, Observer, Run, RequestTally } from './driver';
import { until } from './until';

/** How long a fleet may take to come to its minimum. */
const PREPARE_TIMEOUT_SECONDS = 900;

/** Plays a run on a live fleet. As on a simulated fleet, it begins at the minimum size and its samples name the run. */
export class LiveDriver implements Driver {
  constructor(
    private readonly fleet: Fleet,
    private readonly rig: Rig,
    private readonly traffic: Driver,
  ) {}

  async drive(run: Run, observer: Observer, signal: AbortSignal): Promise<RequestTally> {
    this.fleet.start();
    const prepared = await until(() => this.prepare(observer), PREPARE_TIMEOUT_SECONDS * 1000, signal);
    if (signal.aborted) return { seconds: 0, requests: 0, failed: 0, response: null };
    if (!prepared) throw new Error(`the fleet did not come to its minimum size in ${PREPARE_TIMEOUT_SECONDS} s`);

    const warmUntil = performance.now() + (run.warmupSeconds ?? 0) * 1000;
    let samples = 0;
    let ended = false;
    let completed = false;
    const unmark = join(this.rig.markers, (sample) => {
      if (completed) return;
      if (!run.load.repeat) Object.assign(sample, { run: run.name, load: run.description });
      if (performance.now() < warmUntil) sample.warmup = true;
      if (samples++ === 0) sample.reset = true;
      if (ended) sample.complete = completed = true;
    });
    try {
      const tally = await this.traffic.drive(run, observer, signal);
      ended = true;
      // The first sample after the load completes the run. It gets three of the monitor's intervals to come.
      if (samples > 0) await until(() => completed, (3000 * tally.seconds) / samples, signal);
      return tally;
    } finally {
      unmark();
    }
  }

  /** It resizes the fleet at each call, because the scaling policy may have changed the size in the meantime. */
  private prepare(observer: Observer): boolean {
    const { ready, booting, draining, min } = this.fleet.state();
    const wanted = Math.max(1, min);
    if (ready + booting !== wanted) this.fleet.resize(wanted);
    observer.waiting(`waiting for the fleet: ${ready} ready, ${wanted} wanted`);
    return ready === wanted && booting + draining === 0;
  }
}
