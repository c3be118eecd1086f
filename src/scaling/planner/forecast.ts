/**
 * Forecasts demand one horizon ahead, as the latest level plus a weighted sum of clues: the last value, slower averages,
 * a trend that counts only as far as a straight line fits, and the daily and weekly cycles. Each forecast is held
 * against what then happens, which teaches both the weights and the errors. It cannot foresee a burst that follows no
 * cycle; for those, the errors say how much to keep spare.
 */
import { between, newCycle, record, type Cycle } from './cycle';
import { newErrors, observe, spreadOf, type Errors } from './errors';
import { apply, learn, newRegression, type Regression } from './regression';
import { extend, newTrend, project, type Trend } from './trend';

export interface Forecaster {
  samples: number;
  last: number;
  /** The mean change between samples, which stands in for the errors until one is known. */
  jitter: number;
  levels: number[];
  trend: Trend;
  cycles: Cycle[];
  regression: Regression;
  errors: Errors;
  /** Forecasts whose time has yet to come, earliest first. */
  open: { due: number; weight: number; level: number; clues: number[]; value: number; spread: number; unit: number }[];
}

export interface Expectation {
  value: number;
  /** The unit of the errors' histogram. */
  spread: number;
  /** The highest rise that the cycles show before the horizon. */
  rise: number;
}

/** The spans of the averages, and the memory of the weights, in horizons. */
const SPANS = [0.2, 1, 4, 16, 100];
const MEMORY = 1000;
const FIRST_TREND_SAMPLE = 6;
/** The cycles are also read over this many seconds to either side, which evens out their noise. */
const WIDE = 900;
const MOST_OPEN = 32;
/** An error of more spreads than this teaches the weights no more than one of this size. */
const OUTLIER = 3;

export function newForecaster(): Forecaster {
  const cycles = [newCycle(86_400, 120), newCycle(7 * 86_400, 300)];
  // At first it trusts the trend in full and yesterday by half, and nothing else.
  const regression = newRegression([...SPANS.map(() => 0), 1, 0.5, 0, 0, 0]);
  const levels = SPANS.map(() => 0);
  return {
    samples: 0,
    last: 0,
    jitter: 0,
    levels,
    trend: newTrend(),
    cycles,
    regression,
    errors: newErrors(),
    open: [],
  };
}

/** Takes the demand at `time`, `elapsed` seconds after the last. */
export function advance(
  state: Forecaster,
  time: number,
  elapsed: number,
  horizon: number,
  demand: number,
): Expectation {
  const { levels, cycles, errors, regression, open } = state;
  const age = elapsed / horizon;
  const smoothing = (span: number): number => Math.max(1 / state.samples, 1 - Math.exp(-age / span));
  if (state.samples++) state.jitter += smoothing(5) * (Math.abs(demand - state.last) - state.jitter);
  state.last = demand;
  for (const [i, span] of SPANS.entries()) levels[i] += smoothing(span) * (demand - levels[i]);
  extend(state.trend, Math.min(age, 50), demand);
  for (const cycle of cycles) record(cycle, time, demand, 1 - Math.exp(-age));
  settle(state, time + Math.min(elapsed, horizon) / 2, horizon, demand);

  const [level] = levels;
  const due = time + horizon;
  const clues = cluesOf(state, due);
  // Errors grow with the demand, though far less than in proportion.
  const unit = Math.cbrt(levels[2] + 0.2);
  const guess = Math.max(state.jitter, 0.02 * demand, Math.abs(clues[SPANS.length]) / 4);
  const spread = 1e-3 + (errors.count ? unit * spreadOf(errors) : guess);
  // Weights learned on noise expect every rise to pass. One far beyond that noise is taken to last.
  const lasting = Math.min(level, demand) - 2 * spread;
  const value = Math.max(0, lasting, level + apply(regression, clues));
  const weight = Math.min(1, (due - (open.at(-1)?.due ?? due - elapsed)) / horizon);
  if (weight >= 1 / MOST_OPEN || !open.length) open.push({ due, weight, level, clues, value, spread, unit });
  if (open.length > 2 * MOST_OPEN) open.shift();

  const rises = cycles.map((cycle, i) => {
    const highest = Math.max(...between(cycle, time, due));
    return cycle.usual === null
      ? 0
      : Math.max(0, regression.weights[SPANS.length + 1 + 2 * i]) * (highest - cycle.usual);
  });
  return { value, spread, rise: Math.max(0, rises[0] + rises[1]) };
}

function cluesOf({ samples, last, levels: [level, ...slower], trend, cycles }: Forecaster, due: number): number[] {
  const line = project(trend);
  const clues = [last - level, ...slower.map((average) => average - level)];
  clues.push(samples < FIRST_TREND_SAMPLE ? 0 : line.fit ** 6 * (line.value - level));
  for (const cycle of cycles) {
    const [then] = between(cycle, due, due);
    const around = between(cycle, due - WIDE, due + WIDE);
    const known = then !== undefined && cycle.usual !== null;
    clues.push(
      known ? then - cycle.usual! : 0,
      known ? around.reduce((sum, mean) => sum + mean) / around.length - level : 0,
    );
  }
  return clues;
}

/** Learns from the forecasts that have come due. Those whose time passed in a gap teach nothing. */
function settle({ open, errors, regression }: Forecaster, time: number, horizon: number, demand: number): void {
  while (open.length && open[0].due <= time) {
    const { due, weight, level, clues, value, spread, unit } = open.shift()!;
    if (time - due > horizon) continue;
    const error = demand - value;
    const judged = unit * observe(errors, error / unit, spread / unit, weight);
    const trust = Math.min(1, (OUTLIER * judged) / Math.abs(error)) / judged ** 2;
    learn(regression, clues, demand - level, weight * trust, 1 - weight / MEMORY);
  }
}
