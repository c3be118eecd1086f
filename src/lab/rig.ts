import type { FleetSample } from '../messages';
import type { Driver } from './load/driver';
import type { LockStep } from './pace';

/** What the lab attaches to a fleet. The fleet itself knows nothing of experiments. */
export class Rig {
  /** Each of these adds the name and state of a run to the samples of a live fleet. */
  readonly markers = new Set<(sample: FleetSample) => void>();

  /** `simulation` is present when the fleet is simulated: a load drives it directly, and the loop paces it. */
  constructor(readonly simulation?: Driver & LockStep) {}

  /** Monitors pass every sample through here. */
  mark(sample: FleetSample): FleetSample {
    for (const marker of this.markers) marker(sample);
    return sample;
  }
}
