/**
 * Reads the demand from a sample, forecasts it as far ahead as an instance takes to be of use, and asks for the count that
 * costs least. It knows nothing of what the demand was measured by.
 */
import { readDemand, toLoad, type DemandOptions } from './demand/read';
import type { Demand, Timing } from './demand/types';
import { quantile } from './forecast/errors';
import { advance, retrain, type Expectation } from './forecast/forecast';
import { raiseDay, rewindDays } from './forecast/surge';
import { brief, briefSeconds } from '../values';
import { askFor, hold, holdOrWake, type Policy, type PolicyResult, type Sample } from '../scaling/sample';
import { TUNED } from './constants';
import { arrivalSeconds, deadlineCount, estimatedWait } from './deadline';
import { newKnowledge } from './knowledge';
import { newsvendorCount } from './newsvendor';
import type { PastDemand } from './past-demand';
import { tick } from './sample-clock';

export interface PlannerOptions extends DemandOptions {
  shortfallCost: number;
  /** With a minimum of 0: the seconds without demand after which the last instance goes. */
  idleSeconds: number;
}

interface Plan {
  count: number;
  /** Why, if not for the forecast alone. */
  reason?: string;
}

/** Nothing is removed until this many samples agree that it is not needed. */
const AGREEING_SAMPLES = 3;
/** A gap of more intervals than this is a silence: what was read before it no longer vouches for the present. */
const SILENT_INTERVALS = 3;
/** Work whose size is not known counts as this many instances, so that its time of day is learned. */
const LEAST_LOAD = 1e-3;
/** The horizon, in seconds, at which past demand is learned before any sample has told the boot time. */
const USUAL_HORIZON = 160;

export class Planner implements Policy {
  constructor(
    private readonly options: PlannerOptions,
    readonly knowledge = newKnowledge(),
  ) {}

  decide(sample: Sample): PolicyResult {
    const { knowledge, options } = this;
    const isCpuOnly = !sample.requests && !sample.queue && !options.perInstance;
    if (isCpuOnly && !sample.ready) return hold(sample, 'no instance is ready');
    const timing = this.advanceClock(sample);
    if (!timing) return holdOrWake(sample, 'this reading is not newer than the last');

    const isTrained = knowledge.forecast.samples >= AGREEING_SAMPLES;
    const spikeSize = isTrained ? TUNED.forecast.spikeSpreads * knowledge.spread : Infinity;
    const demand = readDemand(knowledge.demand, sample, timing, options, spikeSize);
    const expected = this.forecast(sample, demand, timing);
    const plan = this.bound(this.size(sample, demand, expected, timing), sample, demand, expected, timing);
    return this.explain(sample, plan, demand, expected);
  }

  /** Learns from past demand. It yields the count so far after each point, so that its caller can pause. */
  *learn(history: PastDemand[]): Generator<number> {
    const { knowledge } = this;
    const { forecast } = knowledge;
    const horizon = knowledge.horizon ?? USUAL_HORIZON;
    const { samples, last, jitter, levels, trend } = forecast;
    const present = structuredClone({ samples, last, jitter, levels, trend });
    Object.assign(forecast, { samples: 0, pending: [] });

    let before: number | undefined;
    let learned = 0;
    for (const { timestamp, value } of history.toSorted((a, b) => a.timestamp - b.timestamp)) {
      const time = timestamp / 1000;
      if (time === before) continue;
      const elapsed = before === undefined ? horizon : time - before;
      advance(forecast, { time, elapsed, horizon, target: 'end' }, toLoad(knowledge.demand, value, this.options));
      before = time;
      yield ++learned;
    }
    // The past says nothing of the present level.
    Object.assign(forecast, present, { pending: [] });
  }

  private advanceClock({ timestamp }: Sample): Timing | undefined {
    const { knowledge } = this;
    const timing = tick(knowledge.clock, timestamp / 1000);
    if (!timing) return undefined;
    rewindDays(knowledge.forecast.pastDays, timing.time);
    if (timing.turnedBack) {
      knowledge.forecast.pending = [];
      knowledge.demand.cpu.starting.until = 0;
      knowledge.demand.requests.service.trial.ceiling = null;
    }
    if (timing.elapsed > SILENT_INTERVALS * timing.interval) knowledge.loads = [];
    return timing;
  }

  private forecast(sample: Sample, demand: Demand, timing: Timing): Expectation {
    const { knowledge } = this;
    const { backlog, delay = 0, censoredSeconds } = demand;
    if (demand.rescaled) {
      retrain(knowledge.forecast);
      knowledge.loads = [];
    }
    const load = demand.idle ? 0 : Math.max(LEAST_LOAD, demand.load);
    if (knowledge.loads.push(load) > AGREEING_SAMPLES) knowledge.loads.shift();

    const horizon = backlog ? arrivalSeconds(sample, backlog, timing) : sample.bootSeconds + timing.interval + delay;
    const step = { time: timing.time, elapsed: timing.elapsed, horizon, target: backlog ? 'mean' : 'end' } as const;
    const expected = advance(knowledge.forecast, step, load);
    if (censoredSeconds) raiseDay(knowledge.forecast.pastDays, timing.time - censoredSeconds, timing.time, load);
    knowledge.spread = expected.spread;
    knowledge.horizon = horizon;
    return expected;
  }

  private size(sample: Sample, demand: Demand, forecast: Expectation, timing: Timing): Plan {
    const { loads, newsvendor, deadline } = this.knowledge;
    const { shortfallCost } = this.options;
    const { burst } = forecast;
    const awaitsBurst =
      burst && burst.value > forecast.value && burst.chance * shortfallCost > TUNED.forecast.burstRisk;
    const expected = awaitsBurst ? { ...forecast, value: burst.value } : forecast;

    const recentPeak = loads.length < AGREEING_SAMPLES ? undefined : Math.max(...loads);
    const input = { sample, demand, expected, recentPeak, shortfallCost };
    const { backlog } = demand;
    const count = backlog ? deadlineCount(deadline, input, backlog, timing) : newsvendorCount(newsvendor, input);
    return awaitsBurst ? { count, reason: 'bursts have come at this time of the hour' } : { count };
  }

  /** Applies what no forecast knows: the source's bounds, and when the last instance goes and the first comes. */
  private bound(sized: Plan, sample: Sample, demand: Demand, expected: Expectation, timing: Timing): Plan {
    const { knowledge } = this;
    const { atLeast, atMost } = demand;
    const isEmpty = sample.ready + sample.booting === 0;
    // Time in which there were no samples was not seen to be idle.
    const watched = Math.min(timing.elapsed, SILENT_INTERVALS * timing.interval);
    knowledge.idleSeconds = demand.idle && !expected.surge ? knowledge.idleSeconds + watched : 0;

    if (knowledge.idleSeconds && !sample.min) {
      if (isEmpty) return { count: 0, reason: 'asleep until work comes' };
      if (knowledge.idleSeconds >= this.options.idleSeconds) {
        return { count: 0, reason: `there has been none for ${briefSeconds(knowledge.idleSeconds)}` };
      }
    }
    let plan: Plan = { ...sized, count: Math.max(1, sized.count) };
    if (expected.surge) plan.reason = 'it rose at this time on past days';
    else if (isEmpty) plan.reason = 'work has come to an empty fleet';
    if (atLeast && atLeast.count > plan.count) plan = atLeast;
    if (atMost && atMost.count < plan.count && !(expected.surge && !demand.warning)) plan = atMost;
    return plan;
  }

  private explain(sample: Sample, plan: Plan, demand: Demand, { value, spread, errors }: Expectation): PolicyResult {
    const { capacity, backlog } = demand;
    const horizon = this.knowledge.horizon ?? USUAL_HORIZON;
    const bound = (share: number): number => Math.max(0, value + spread * quantile(errors, share)) / capacity;
    const timestamp = sample.timestamp + horizon * 1000;
    const outlook = { timestamp, value: value / capacity, lower: bound(0.1), upper: bound(0.9) };
    const instances = Math.max(demand.load / capacity, demand.unprovenInstances ?? 0);
    const wait = backlog && estimatedWait(this.knowledge.deadline, sample, backlog);

    const situation = backlog
      ? `the wait is about ${brief(wait!)} s of ${brief(backlog.maxWait)}`
      : `likely ${brief(outlook.lower)} to ${brief(outlook.upper)} in ${briefSeconds(horizon)}`;
    const why = demand.warning ?? plan.reason ?? reasonFor(plan.count - sample.ready - sample.booting, !!backlog);
    const amount = (instances === demand.unprovenInstances ? 'up to ' : '') + brief(instances);
    const result = askFor(sample, plan.count, `demand is ${amount} instances, and ${situation}: ${why}`);

    const { decision } = result;
    Object.assign(decision, { demand: instances, outlook, capacity: sample.ready });
    if (backlog) Object.assign(decision, { wait, maxWait: backlog.maxWait });
    if (this.options.perInstance) {
      decision.readings = { load: sample.cpu };
      delete decision.cpu;
    }
    const isShort = plan.count > sample.max && (backlog ? wait! > backlog.maxWait : instances > sample.max);
    const warning = demand.warning ?? (isShort ? `raise the fleet's Max: ${sample.max} are too few` : undefined);
    if (warning) decision.warning = warning;
    return result;
  }
}

function reasonFor(change: number, mayWait: boolean): string {
  if (change > 0) return mayWait ? 'more are needed to keep the promise' : 'more would pay for themselves';
  return change < 0 ? `${-change} not worth keeping` : 'no change would pay';
}
