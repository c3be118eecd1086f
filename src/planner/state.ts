/** What a planner has learned, as plain data, and how it is read back. It does not depend on the settings. */
import * as v from 'valibot';
import { learnedDemandSchema, type LearnedDemand } from './demand/sources';
import { newOnlineForecast, onlineForecastSchema } from './forecast/forecast';
import { amount, finite } from '../schemas';

export const STATE_VERSION = 3;

const horizon = v.nullable(v.pipe(finite, v.gtValue(0)));
const stateSchema = v.object({
  demand: learnedDemandSchema,
  forecast: onlineForecastSchema,
  /** The seconds that the latest forecast looked ahead. */
  horizon,
  /** Seconds for which there has been no demand. */
  idleSeconds: amount,
});
export type PlannerState = v.InferOutput<typeof stateSchema>;

/** The parts of version 2 that were learned. The rest described the last few samples. */
const demandOfVersion2 = v.object({
  cpu: v.object({ delay: v.object({ jumps: learnedDemandSchema.entries.cpu }) }),
  requests: v.object({
    service: v.object({
      capacity: v.nullable(amount),
      confirmations: amount,
      proven: amount,
      congestion: v.object({ baseLatency: v.nullable(amount), errorShare: amount }),
    }),
  }),
  queue: v.object({
    jobTime: v.object({
      workerSeconds: amount,
      jobs: amount,
      slots: v.pipe(amount, v.minValue(1)),
      shortest: v.nullable(amount),
    }),
  }),
  ownUnit: v.nullable(v.pipe(amount, v.gtValue(0))),
});

const savedSchema = v.variant('version', [
  v.object({ version: v.literal(STATE_VERSION), state: stateSchema }),
  v.object({ version: v.literal(2), knowledge: v.object({ ...stateSchema.entries, demand: demandOfVersion2 }) }),
  v.object({
    version: v.literal(1),
    knowledge: v.object({ forecaster: v.omit(onlineForecastSchema, ['pastDays', 'hourlyBursts', 'pending']) }),
  }),
]);

export function newState(): PlannerState {
  return { demand: {}, forecast: newOnlineForecast(), horizon: null, idleSeconds: 0 };
}

/** Throws if the saved state is damaged. Of version 1 the whole forecast is kept, and the metric delay is learned anew. */
export function restoreState(saved: unknown): PlannerState {
  const parsed = v.safeParse(savedSchema, saved, { abortEarly: true });
  if (!parsed.success) throw new Error(`${v.getDotPath(parsed.issues[0]) ?? 'state'}: ${parsed.issues[0].message}`);
  const { output } = parsed;
  if (output.version === STATE_VERSION) return output.state;
  const state =
    output.version === 2
      ? { ...output.knowledge, demand: migrateDemand(output.knowledge.demand) }
      : { ...newState(), forecast: { ...newOnlineForecast(), ...output.knowledge.forecaster } };
  // Versions 1 and 2 measured errors in this unit, and not in instances.
  state.forecast.errors.usual *= Math.cbrt(Math.max(0, state.forecast.levels[2]) + 0.2);
  return state;
}

function migrateDemand({ cpu, requests, queue, ownUnit }: v.InferOutput<typeof demandOfVersion2>): LearnedDemand {
  const { capacity, confirmations, proven, congestion } = requests.service;
  const { baseLatency, errorShare } = congestion;
  const { workerSeconds, jobs, slots, shortest } = queue.jobTime;
  return {
    cpu: cpu.delay.jumps,
    requests: {
      baseline: { serviceSeconds: baseLatency, lossShare: errorShare, concurrency: proven * (baseLatency ?? 0) },
      capacity: {
        value: capacity ?? proven,
        upperBound: capacity,
        measured: { served: capacity ?? 0, instanceSeconds: 1, count: capacity ? confirmations + 1 : 0 },
      },
      shedsLoad: false,
    },
    queue: {
      fromRates: { measured: { workerSeconds, jobs }, bound: { workerSeconds: 0, jobs: 0 }, slots },
      fromBacklog: shortest,
    },
    ownUnit: ownUnit ?? undefined,
  };
}
