// Replays a load under a scaling policy, on the lab's fleet model and scorer.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { age } from '#src/forecast/aging';
import { autoArima } from '#src/forecast/arima/auto-arima';
import { predict } from '#src/forecast/arima/model';
import { marksOf, Topics } from '#src/forecast/topics';
import { FleetModel } from '#src/lab/fleet-model';
import { FleetScore } from '#src/lab/fleet-score';
import { levelAt } from '#src/lab/load/profiles';
import { parseTrace } from '#src/lab/trace/parse';
import { Planner } from '#src/planner/planner';
import { readSample } from '#src/scaling/sample';
import { proliot } from '#src/scaling/thresholds';

export const STEP = 10;
const START = Date.UTC(2026, 0, 5);

/** A planner with the node's defaults. */
export const plannerWith = (options, state) =>
  new Planner({ saturation: 80, shortfallCost: 20, maxWait: 30, idleSeconds: 300, ...options }, state);

/** A load's level at each step, held at its last value. */
export const stepsOf = (load) =>
  Float64Array.from({ length: Math.ceil(load.seconds / STEP) }, (_, step) => levelAt(load, step * STEP));

/** Name → steps, scaled so that the 99th percentile is 1. */
export function readTraces(folder) {
  const files = readdirSync(folder).filter((file) => /\.csv$/i.test(file));
  const entries = files.map((file) => {
    const steps = stepsOf(parseTrace(readFileSync(join(folder, file), 'utf8'), { step: STEP, speed: 1 }));
    const high = steps.toSorted()[Math.floor(0.99 * (steps.length - 1))];
    return [file.slice(0, -4), steps.map((level) => level / high)];
  });
  return Object.fromEntries(entries);
}

/**
 * The score of a policy on these steps, where a level of 1 fills `size` instances. `watch` sees every result. The run ends
 * early once its `waste`, the cost in instance-seconds, is over `maxWaste`.
 */
export function replay(policy, steps, { size = 20, capacity = 1 / size, watch, maxWaste = Infinity, ...plant } = {}) {
  const initial = Math.max(1, Math.ceil((steps[0] * size) / 0.6));
  const defaults = { min: 1, max: 100, bootSeconds: 150, noise: 0.02, seed: 1, metricDelay: 0, requests: true };
  const model = new FleetModel({ ...defaults, initial: Math.min(initial, 100), capacity, ...plant });
  const score = new FleetScore();
  const waste = () => score.result().cost * score.totals.demanded;
  for (let step = 0; step < steps.length; step++) {
    const msg = model.step(START + step * STEP * 1000, steps[step] * size * capacity);
    score.add(model.actual);
    if (step % 100 === 99 && waste() > maxWaste) break;
    if (!msg) continue;
    const result = policy.decide(readSample(msg, msg.timestamp), msg);
    watch?.(result, model.actual, step);
    model.resize(result.count);
  }
  return { ...score.result(), waste: waste() };
}

/** Proliot with the arima and aging nodes before it. A short `history` keeps a replay of weeks to minutes. */
export function wholeProliot(history = 60) {
  const policy = proliot({ upper: 80, lower: 20 }, { upper: 90, lower: 10 });
  const topics = new Topics(() => ({ values: [] }), 1);
  return {
    decide(sample, msg) {
      const series = topics.seriesFor(marksOf(msg), 0);
      if (!series) return policy.decide(sample, { forecast: null, smoothed: null });
      series.values = [...series.values, sample.cpu].slice(-history);
      series.level = age(series.level, sample.cpu, 0.5, 'zero');
      const values = Float64Array.from(series.values);
      const forecast = values.length < 8 ? null : predict(autoArima(values), values, 15).values[14];
      return policy.decide(sample, { forecast, smoothed: series.level });
    },
  };
}
