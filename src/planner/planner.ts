/**
 * Reads the demand from a sample, forecasts it as far ahead as an instance takes to be of use, and asks for the count that
 * costs least. It knows nothing of what the demand was measured by.
 */
import { hold, holdOrWake, type Policy, type PolicyResult, type Sample } from '../scaling/sample';
import { briefSeconds } from '../values';
import { arrivalSeconds, Deadline } from './deadline';
import { DemandSources, type DemandOptions } from './demand/sources';
import type { Demand, Timing } from './demand/types';
import { explain, type Plan } from './explain';
import { Forecaster, type Expectation } from './forecast/forecast';
import { newsvendorCount } from './newsvendor';
import type { PastDemand } from './past-demand';
import { SampleClock } from './sample-clock';
import { newState, type PlannerState } from './state';

export interface PlannerOptions extends DemandOptions {
  shortfallCost: number;
  /** With a minimum of 0: the seconds without demand after which the last instance goes. */
  idleSeconds: number;
}

/** Nothing is removed until this many samples agree that it is not needed. */
const AGREEING_SAMPLES = 3;
/** A gap of more intervals than this is a silence: what was read before it says nothing about the present. */
const SILENT_INTERVALS = 3;
/** Work whose size is not known counts as this many instances, so that its time of day is learned. */
const MIN_LOAD = 1e-3;
/** The horizon, in seconds, at which past demand is learned before any sample has told the boot time. */
const USUAL_HORIZON = 160;
/** A reading this many spreads from the last is believed only when the next agrees. Chosen by cost. */
const SPIKE_SPREADS = 8;
/** The chance of a burst that keeps to the clock, times the shortfall cost, from which it is planned for. Chosen by cost. */
const BURST_RISK = 1.7;

export class Planner implements Policy {
  private readonly clock = new SampleClock();
  private readonly deadline = new Deadline();
  private readonly sources: DemandSources;
  private readonly forecaster: Forecaster;
  private horizon: number;
  private idleSeconds: number;
  /** The latest loads, the highest load, and the spread of the latest forecast. */
  private loads: number[] = [];
  private peak = 0;
  private spread = 0;

  constructor(
    private readonly options: PlannerOptions,
    state = newState(),
  ) {
    this.sources = new DemandSources(options, state.demand);
    this.forecaster = new Forecaster(state.forecast);
    this.horizon = state.horizon ?? USUAL_HORIZON;
    this.idleSeconds = state.idleSeconds;
  }

  decide(sample: Sample): PolicyResult {
    const isCpuOnly = !sample.requests && !sample.queue && !this.options.perInstance;
    if (isCpuOnly && !sample.ready) return hold(sample, 'No instance is ready');
    const timing = this.clock.tick(sample.timestamp / 1000);
    if (!timing) return holdOrWake(sample, 'This reading is not newer than the last');
    if (timing.elapsed > SILENT_INTERVALS * timing.interval) this.loads = [];

    const spikeSize = this.loads.length < AGREEING_SAMPLES ? Infinity : SPIKE_SPREADS * this.spread;
    const demand = this.sources.estimate(sample, timing, spikeSize);
    const expected = this.forecast(sample, demand, timing);
    const plan = this.bound(this.size(sample, demand, expected, timing), sample, demand, expected, timing);

    const wait = demand.backlog && this.deadline.estimatedWait(sample, demand.backlog);
    const result = explain(sample, plan, { demand, expected, horizon: this.horizon, wait });
    if (this.options.perInstance) {
      result.decision.readings = { load: sample.cpu };
      delete result.decision.cpu;
    }
    return result;
  }

  /** Learns from past demand. It yields the count so far after each point, so that its caller can pause. */
  learn(history: PastDemand[]): Generator<number> {
    const points = history.map(({ timestamp, value }) => ({
      time: timestamp / 1000,
      load: this.sources.toLoad(value),
    }));
    return this.forecaster.learn(points, this.horizon);
  }

  save(): PlannerState {
    const { horizon, idleSeconds } = this;
    return { demand: this.sources.save(), forecast: this.forecaster.save(), horizon, idleSeconds };
  }

  private forecast(sample: Sample, demand: Demand, timing: Timing): Expectation {
    const { backlog, delay = 0, censoredSeconds } = demand;
    if (demand.rescaled) {
      this.forecaster.retrain();
      this.loads = [];
      this.peak = 0;
    }
    const load = Math.max(demand.idle ? 0 : MIN_LOAD, demand.load);
    if (this.loads.push(load) > AGREEING_SAMPLES) this.loads.shift();
    this.peak = Math.max(this.peak, load);

    const time = sample.timestamp / 1000;
    this.horizon = backlog ? arrivalSeconds(sample, backlog, timing) : sample.bootSeconds + timing.interval + delay;
    const step = { time, elapsed: timing.elapsed, horizon: this.horizon, target: backlog ? 'mean' : 'end' } as const;
    const expected = this.forecaster.advance(step, load);
    if (censoredSeconds) this.forecaster.raise(time - censoredSeconds, time, load);
    this.spread = expected.spread;
    return expected;
  }

  private size(sample: Sample, demand: Demand, forecast: Expectation, timing: Timing): Plan {
    const { shortfallCost } = this.options;
    const { burst } = forecast;
    const awaitsBurst = burst && burst.value > forecast.value && burst.chance * shortfallCost > BURST_RISK;
    const expected = awaitsBurst ? { ...forecast, value: burst.value } : forecast;

    const recentPeak = this.loads.length < AGREEING_SAMPLES ? undefined : Math.max(...this.loads);
    const input = { sample, timing, demand, expected, recentPeak, peak: this.peak, shortfallCost };
    const count = demand.backlog ? this.deadline.count(input, demand.backlog) : newsvendorCount(input);
    return { count, cause: awaitsBurst ? 'Bursts have come at this time of the hour' : undefined };
  }

  /** Applies what no forecast knows: the source's bounds, and when the last instance goes and the first comes. */
  private bound(sized: Plan, sample: Sample, demand: Demand, expected: Expectation, timing: Timing): Plan {
    const { atLeast, atMost } = demand;
    const isEmpty = sample.ready + sample.booting === 0;
    // Time in which there were no samples was not seen to be idle.
    const watched = Math.min(timing.elapsed, SILENT_INTERVALS * timing.interval);
    this.idleSeconds = demand.idle && !expected.surge ? this.idleSeconds + watched : 0;
    if (this.idleSeconds && !sample.min && (isEmpty || this.idleSeconds >= this.options.idleSeconds)) {
      const work = sample.queue ? 'jobs' : sample.requests ? 'requests' : 'load';
      return { count: 0, cause: `No ${work} for ${briefSeconds(this.idleSeconds)}` };
    }

    let plan: Plan = { ...sized, count: Math.max(1, sized.count) };
    if (expected.surge) plan.cause = 'The load rose at this time on past days';
    else if (isEmpty && !demand.idle) plan.cause = 'Work has come to an empty fleet';
    else if (!sample.ready && !demand.idle && !demand.load) plan.cause = 'Work waits for the first instance';
    if (atLeast && (plan.cause ? atLeast.count > plan.count : atLeast.count >= plan.count)) plan = atLeast;
    if (atMost && atMost.count < plan.count && !(expected.surge && !demand.warning)) plan = atMost;
    return plan;
  }
}
