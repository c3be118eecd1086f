/**
 * Forecasts demand one horizon ahead, as the latest level plus a weighted sum of features: the last value, slower
 * averages, a trend that counts only as far as a straight line fits, and the daily and weekly cycles. Each forecast is
 * held against what then happens, which teaches both the weights and the errors. It cannot foresee a burst that follows
 * no cycle; for those, the errors say how much to keep spare. Demand is in instances, and times are seconds.
 */
import * as v from 'valibot';
import { between, cycleSchema, newCycle, record } from './cycle';
import { errorsSchema, newErrors, observe, type ForecastErrors } from './errors';
import { burstAhead, hourlyBurstsSchema, newHourlyBursts, recordOutcome } from './hourly-bursts';
import { apply, learn, newRegression, regressionSchema } from './regression';
import { amount, finite } from '../../schemas';
import { numbers, zeros } from '../schema';
import { newPastDays, pastDaysSchema, raiseDay, recordDay, rewindDays, surgeAhead } from './surge';
import { extend, newTrend, project, trendSchema } from './trend';

/** A cycle's period and the length of its slots. */
const DAILY = [86_400, 120] as const;
const WEEKLY = [7 * 86_400, 300] as const;
/** The cycles are also read over this many seconds to either side, which evens out their noise. */
const CYCLE_WINDOW_SECONDS = 900;
/** A value holds until the next value, if that comes within this many seconds. A longer gap is unknown. */
const MAX_HOLD_SECONDS = 3600;

/** The spans of the moving averages, and the memory of the weights, in horizons. */
const SPANS = [0.2, 1, 4, 16, 100];
const WEIGHT_HORIZONS = 1000;
/** The first weights give the trend a weight of 1, yesterday a weight of 0.5, and the other features 0. */
const PRIOR_WEIGHTS = [...zeros(SPANS.length), 1, 0.5, 0, 0, 0];
const TREND_FEATURE = SPANS.length;
const FIRST_TREND_SAMPLE = 6;
/** The maximum number of forecasts that it learns from in one horizon. */
const MAX_PENDING = 32;
const MIN_SPREAD = 1e-3;
/** The smallest expected error, as a share of the demand. */
const MIN_RELATIVE_ERROR = 0.02;
/** A rise of more than this many spreads is expected to last, whatever the weights say. Chosen by cost. */
const LASTING_SPREADS = 2;
/** A daily surge must be larger than this many spreads. Chosen by cost. */
const SURGE_SPREADS = 6;

export const onlineForecastSchema = v.object({
  samples: amount,
  last: amount,
  /** The mean change between samples. It is used as the spread until an error is known. */
  jitter: amount,
  levels: numbers(SPANS.length),
  trend: trendSchema,
  cycles: v.tuple([cycleSchema(...DAILY), cycleSchema(...WEEKLY)]),
  pastDays: pastDaysSchema,
  regression: regressionSchema(PRIOR_WEIGHTS.length),
  errors: errorsSchema,
  hourlyBursts: hourlyBurstsSchema,
  /** The forecasts that are not yet due, earliest first. Each sums up the demand that has been seen since it was made. */
  pending: v.array(
    v.object({
      due: finite,
      weight: amount,
      level: finite,
      features: numbers(PRIOR_WEIGHTS.length),
      value: finite,
      spread: amount,
      peak: amount,
      work: amount,
      seconds: amount,
    }),
  ),
});
export type OnlineForecast = v.InferOutput<typeof onlineForecastSchema>;

export interface ForecastStep {
  time: number;
  /** Seconds since the last value. */
  elapsed: number;
  horizon: number;
  /** Whether to forecast the demand at the horizon, or its mean from now until then. */
  target: 'end' | 'mean';
}

export interface Expectation {
  value: number;
  /** The unit of `errors`. */
  spread: number;
  errors: ForecastErrors;
  /** Whether `value` is that of a surge which past days had at this time. */
  surge: boolean;
  /** The demand in a burst, and the chance of a burst, if bursts have come at this time of the hour. */
  burst?: { value: number; chance: number };
}

export function newOnlineForecast(): OnlineForecast {
  return { ...untrained(), cycles: [newCycle(...DAILY), newCycle(...WEEKLY)], pastDays: newPastDays() };
}

export class Forecaster {
  constructor(private readonly state: OnlineForecast) {}

  /** Takes the demand at `step.time`, learns from it, and looks ahead. */
  advance(step: ForecastStep, demand: number): Expectation {
    const { state } = this;
    // If the clock has gone back, some records and forecasts are now in the future.
    rewindDays(state.pastDays, step.time);
    if (state.pending.length && state.pending[0].due > step.time + 2 * step.horizon) state.pending = [];
    return advance(state, step, demand);
  }

  /** Learns from past demand, and yields the count of points so far. The past says nothing of the present level. */
  *learn(points: { time: number; load: number }[], horizon: number): Generator<number> {
    const { state } = this;
    const { samples, last, jitter, levels, trend } = state;
    const present = structuredClone({ samples, last, jitter, levels, trend });
    Object.assign(state, { samples: 0, pending: [] });

    let before: number | undefined;
    let learned = 0;
    for (const { time, load } of points.sort((a, b) => a.time - b.time)) {
      if (time === before) continue;
      advance(state, { time, elapsed: before === undefined ? horizon : time - before, horizon, target: 'end' }, load);
      before = time;
      yield ++learned;
    }
    Object.assign(state, present, { pending: [] });
  }

  /** Corrects the record of a time in which the demand was higher than it could be read. */
  raise(from: number, to: number, demand: number): void {
    raiseDay(this.state.pastDays, from, to, demand);
  }

  /** Forgets everything except the cycles, because the demand is now measured in another unit. */
  retrain(): void {
    Object.assign(this.state, untrained());
  }

  save(): OnlineForecast {
    return structuredClone(this.state);
  }
}

function untrained(): Omit<OnlineForecast, 'cycles' | 'pastDays'> {
  return {
    samples: 0,
    last: 0,
    jitter: 0,
    levels: zeros(SPANS.length),
    trend: newTrend(),
    regression: newRegression([...PRIOR_WEIGHTS]),
    errors: newErrors(),
    hourlyBursts: newHourlyBursts(),
    pending: [],
  };
}

function advance(state: OnlineForecast, step: ForecastStep, demand: number): Expectation {
  const { time, horizon } = step;
  recordCalendar(state, step, demand);
  smooth(state, step, demand);
  learnFromDue(state, step, demand);

  const { errors, levels } = state;
  const [level] = levels;
  const features = featuresOf(state, step.target === 'mean' ? time + horizon / 2 : time + horizon);
  const guess = Math.max(state.jitter, MIN_RELATIVE_ERROR * demand, Math.abs(features[TREND_FEATURE]) / 4);
  const spread = MIN_SPREAD + (errors.count ? errors.usual : guess);
  // Weights that were learned on noise expect every rise to end. A rise that is far above the noise is expected to last.
  const lasting = Math.min(level, demand) - LASTING_SPREADS * spread;
  const regressed = Math.max(0, lasting, level + apply(state.regression, features));

  const surge = surgeAhead(state.pastDays, time, time + horizon, SURGE_SPREADS * spread);
  // If today is quieter than the past days, the surge starts from a lower level.
  const surging = surge ? surge.to - Math.max(0, surge.from - level) : 0;
  const value = Math.max(regressed, surging);

  remember(state, step, { level, features, value: regressed, spread });
  const expected: Expectation = { value, spread, errors, surge: surging > regressed };
  const burst = burstAhead(state.hourlyBursts, time);
  // The burst is added to the slower average, so that a burst which has begun is not counted twice.
  if (burst) expected.burst = { value: Math.min(regressed, levels[2]) + burst.size, chance: burst.chance };
  return expected;
}

/** Where samples are further apart than the slots, the slots between them get the earlier value. */
function recordCalendar(state: OnlineForecast, { time, elapsed, horizon }: ForecastStep, demand: number): void {
  const [, slotSeconds] = DAILY;
  const enter = (at: number, value: number, seconds: number): void => {
    for (const cycle of state.cycles) record(cycle, at, value, 1 - Math.exp(-seconds / horizon));
    recordDay(state.pastDays, at, value);
  };
  if (state.samples && elapsed <= MAX_HOLD_SECONDS) {
    for (let at = time - elapsed + slotSeconds; at < time; at += slotSeconds) enter(at, state.last, slotSeconds);
  }
  enter(time, demand, elapsed);
}

function smooth(state: OnlineForecast, { elapsed, horizon }: ForecastStep, demand: number): void {
  const age = elapsed / horizon;
  const gain = (span: number): number => Math.max(1 / state.samples, 1 - Math.exp(-age / span));
  if (state.samples++) state.jitter += gain(5) * (Math.abs(demand - state.last) - state.jitter);
  state.last = demand;
  for (const [i, span] of SPANS.entries()) state.levels[i] += gain(span) * (demand - state.levels[i]);
  extend(state.trend, Math.min(age, 50), demand);
}

function featuresOf({ samples, last, levels, trend, cycles }: OnlineForecast, due: number): number[] {
  const [level, ...slower] = levels;
  const line = project(trend);
  const features = [last - level, ...slower.map((average) => average - level)];
  features.push(samples < FIRST_TREND_SAMPLE ? 0 : line.fit ** 6 * (line.value - level));

  for (const cycle of cycles) {
    const [then] = between(cycle, due, due);
    if (then === undefined || cycle.usual === null) {
      features.push(0, 0);
      continue;
    }
    const around = between(cycle, due - CYCLE_WINDOW_SECONDS, due + CYCLE_WINDOW_SECONDS);
    features.push(then - cycle.usual, around.reduce((sum, mean) => sum + mean) / around.length - level);
  }
  return features;
}

type Made = Omit<OnlineForecast['pending'][number], 'due' | 'weight' | 'peak' | 'work' | 'seconds'>;

function remember({ pending }: OnlineForecast, { time, elapsed, horizon }: ForecastStep, made: Made): void {
  const due = time + horizon;
  const weight = Math.min(1, (due - (pending.at(-1)?.due ?? due - elapsed)) / horizon);
  if (weight >= 1 / MAX_PENDING || !pending.length)
    pending.push({ due, weight, peak: 0, work: 0, seconds: 0, ...made });
  if (pending.length > 2 * MAX_PENDING) pending.shift();
}

/** Learns from the forecasts that are due. A forecast that became due during a gap is ignored. */
function learnFromDue(state: OnlineForecast, step: ForecastStep, demand: number): void {
  const { pending, errors, regression, hourlyBursts } = state;
  const { elapsed, horizon, target } = step;
  for (const forecast of pending) {
    forecast.work += demand * elapsed;
    forecast.seconds += elapsed;
    forecast.peak = Math.max(forecast.peak, demand);
  }

  const time = step.time + Math.min(elapsed, horizon) / 2;
  while (pending.length && pending[0].due <= time) {
    const { due, weight, level, features, value, spread, peak, work, seconds } = pending.shift()!;
    if (time - due > horizon) continue;
    const outcome = target === 'mean' ? work / seconds : demand;
    observe(errors, outcome - value, spread, weight);
    // After a time without demand the spread is almost 0, and one large error would outweigh all later errors.
    const scale = Math.max(spread, errors.usual, MIN_RELATIVE_ERROR * Math.max(outcome, level));
    learn(regression, features, outcome - level, weight / scale ** 2, 1 - weight / WEIGHT_HORIZONS);
    const made = { time: step.time - seconds, seconds: weight * horizon, value, spread };
    recordOutcome(hourlyBursts, { ...made, demand: target === 'mean' ? outcome : peak });
  }
}
