/** All that a planner has learned, as plain data, and how it is read back. It does not depend on the settings. */
import * as v from 'valibot';
import { demandStateSchema, newDemandState } from './demand/read';
import { newOnlineForecast, onlineForecastSchema } from './forecast/forecast';
import { amount, finite } from './forecast/schema';
import { deadlineStateSchema, newDeadlineState } from './deadline';
import { newsvendorStateSchema } from './newsvendor';
import { newSampleClock, sampleClockSchema } from './sample-clock';

export const KNOWLEDGE_VERSION = 2;

const knowledgeSchema = v.object({
  clock: sampleClockSchema,
  demand: demandStateSchema,
  forecast: onlineForecastSchema,
  newsvendor: newsvendorStateSchema,
  deadline: deadlineStateSchema,
  /** The latest loads, and the spread and horizon of the latest forecast. */
  loads: v.array(amount),
  spread: amount,
  horizon: v.nullable(v.pipe(finite, v.gtValue(0))),
  /** Seconds for which there has been no demand. */
  idleSeconds: amount,
});
export type Knowledge = v.InferOutput<typeof knowledgeSchema>;

const savedSchema = v.variant('version', [
  v.object({ version: v.literal(KNOWLEDGE_VERSION), knowledge: knowledgeSchema }),
  v.object({
    version: v.literal(1),
    knowledge: v.object({
      time: v.nullable(finite),
      gaps: sampleClockSchema.entries.gaps,
      demands: v.array(amount),
      spread: amount,
      forecaster: v.omit(onlineForecastSchema, ['pastDays', 'hourlyBursts', 'pending']),
    }),
  }),
]);

export function newKnowledge(): Knowledge {
  return {
    clock: newSampleClock(),
    demand: newDemandState(),
    forecast: newOnlineForecast(),
    newsvendor: { spareSamples: 0 },
    deadline: newDeadlineState(),
    loads: [],
    spread: 0,
    horizon: null,
    idleSeconds: 0,
  };
}

/** Throws if the saved state is damaged. Of version 1 the whole forecast is kept; its metric delay is learned anew. */
export function restoreKnowledge(saved: unknown): Knowledge {
  const parsed = v.safeParse(savedSchema, saved, { abortEarly: true });
  if (!parsed.success) throw new Error(`${v.getDotPath(parsed.issues[0]) ?? 'state'}: ${parsed.issues[0].message}`);
  const { version, knowledge } = parsed.output;
  if (version === KNOWLEDGE_VERSION) return knowledge;

  const { time, gaps, demands, spread, forecaster } = knowledge;
  const migrated = { ...newKnowledge(), loads: demands, spread };
  Object.assign(migrated.clock, { time, gaps });
  Object.assign(migrated.forecast, forecaster);
  return migrated;
}
