import type { FleetSample, FleetState } from '../messages';
import { reasonOf } from '../values';
import type { ControlLoop } from './control-loop';
import type { Routers } from './routers';

/**
 * A request to an empty fleet causes a sample at once. Rates use at least this window, so that one request does not
 * look like hundreds a second.
 */
const MIN_WAKING_WINDOW_SECONDS = 1;

/** Puts a live fleet's state, CPU and traffic together. */
export class FleetSampler {
  private lastCpu = 0;
  private lastTimestamp = 0;

  constructor(
    private readonly state: () => FleetState,
    private readonly routers: Routers,
  ) {}

  /** A sample, or the reason why there is none. `loop` is absent while the fleet does not run. */
  async measure(loop: ControlLoop | undefined): Promise<FleetSample | string> {
    const { ready, stopped, warning } = this.state();
    if (!loop && (!stopped || warning)) return warning ?? 'the fleet is stopped';
    if (loop && !loop.supervisor.synced) return warning ?? 'waiting for the provider';
    if (!loop || !ready) return this.sampleOf(0);

    // A policy can decide on requests alone, so behind a proxy a sample does not wait for the CPU.
    try {
      const cpu = await loop.readCpu();
      if (typeof cpu === 'number') return this.sampleOf(cpu);
      return this.routers.present ? this.sampleOf(this.lastCpu, { cpuStale: true }) : (warning ?? cpu);
    } catch (error) {
      if (!this.routers.present) throw error;
      return this.sampleOf(this.lastCpu, { cpuStale: true, warning: warning ?? reasonOf(error) });
    }
  }

  private sampleOf(cpu: number, more?: Partial<FleetState>): FleetSample {
    const state = this.state();
    const requests = this.routers.readings(state.ready ? 0 : MIN_WAKING_WINDOW_SECONDS);
    const now = Date.now();
    this.lastTimestamp = Math.abs(now - this.lastTimestamp) <= 1 ? this.lastTimestamp + 1 : now;
    this.lastCpu = state.ready ? cpu : 0;
    return {
      payload: this.lastCpu,
      timestamp: this.lastTimestamp,
      fleet: { ...state, ...more, ...(requests && { requests }) },
    };
  }
}
