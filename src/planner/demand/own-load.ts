/** Demand from a load of the user's own, of which one instance carries a stated amount. */
import { hasWork, type Sample } from '../../scaling/sample';
import { rounded } from '../../scaling/words';
import type { Demand, DemandEstimator } from './types';

export class OwnLoadDemand implements DemandEstimator {
  /** `unit` is the first `perInstance`. Loads stay in it, so that what was learned outlives a change of the setting. */
  constructor(
    private readonly perInstance: number,
    private readonly unit: number,
  ) {}

  estimate(sample: Sample): Demand {
    const { perInstance, unit } = this;
    const { cpu: payload } = sample;
    return {
      load: payload / unit,
      capacity: perInstance / unit,
      idle: !payload && !hasWork(sample),
      atLeast: { count: Math.ceil(payload / perInstance - 1e-9), cause: `The load is ${rounded(payload)}` },
    };
  }
}
