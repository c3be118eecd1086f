/** What a controller keeps through a deploy and a restart: its commands, and the state of each loop and sensor. */
import * as v from 'valibot';
import { withoutUndefined, type Commands } from '../../src/control/commands';
import { Controller, type ControllerOptions, type TopicState } from '../../src/control/controller';
import { GAIN_NAMES } from '../../src/control/input';
import type { Law } from '../../src/control/law';
import { takeoverFrom } from '../../src/control/loop';
import { SensorMonitor } from '../../src/control/safety/sensor-monitor';
import { parseInSlices } from '../../src/runtime/parse-in-slices';
import type { Host } from '../kit/define';
import { isContinued, RunMemory, timeoutSchema } from './run-memory';

const optionalNumber = v.pipe(
  v.nullish(v.number()),
  v.transform((value) => value ?? undefined),
);
const numbers = <Name extends string>(...names: Name[]): Record<Name, v.NumberSchema<undefined>> =>
  Object.fromEntries(names.map((name) => [name, v.number()])) as Record<Name, v.NumberSchema<undefined>>;

const gainsSchema = v.object(numbers('kp', 'ki', 'kd'));
const pointSchema = v.object({ output: v.number(), memory: v.record(v.string(), v.number()), takingOver: v.boolean() });
const commandsSchema = v.partial(
  v.object({ ...numbers('setpoint', 'kp', 'ki', 'kd', 'manualOutput', 'sensorTimeout'), manual: v.boolean() }),
);

/** The settings at the time of the save. If the user has edited a setting since, the edit replaces the saved command. */
const enteredSchema = v.object({
  gains: gainsSchema,
  timeBase: v.string(),
  setpoint: v.optional(optionalNumber),
  manualOutput: v.optional(optionalNumber),
  sensorTimeout: v.optional(optionalNumber),
  initial: v.optional(optionalNumber),
  ...numbers('min', 'max'),
});

const loopSchema = v.object({
  onConsumer: v.boolean(),
  operatingPoint: v.optional(pointSchema),
  sensor: v.optional(
    v.object({
      exists: v.boolean(),
      timeout: timeoutSchema,
      jumps: v.object({
        seen: v.optional(v.object(numbers('last', 'min', 'max'))),
        changes: v.array(v.number()),
        changedInRow: v.number(),
        suspect: v.optional(v.number()),
      }),
    }),
  ),
  stall: v.optional(
    v.object({
      direction: v.number(),
      half: v.object(numbers('seconds', 'count', 'measured', 'power')),
      before: v.optional(v.number()),
      stalledAt: v.optional(v.number()),
    }),
  ),
  failure: v.optional(v.string()),
  reported: v.optional(v.boolean()),
});
const topicSchema = v.object({ topic: v.string(), commands: v.optional(commandsSchema), loop: v.optional(loopSchema) });

const stateSchema = v.variant('version', [
  v.object({
    version: v.literal(1),
    entered: enteredSchema,
    gains: gainsSchema,
    setpoint: v.optional(optionalNumber),
    manual: v.boolean(),
    manualOutput: v.optional(optionalNumber),
    operatingPoint: v.nullish(pointSchema),
  }),
  v.object({
    version: v.literal(2),
    process: v.optional(v.string()),
    entered: enteredSchema,
    shared: commandsSchema,
    provisional: v.optional(v.object({ topic: v.string(), commands: commandsSchema })),
    entries: v.array(v.unknown()),
  }),
]);

type Entered = v.InferOutput<typeof enteredSchema>;

interface Restored {
  process?: string;
  entered: Entered;
  shared: Commands;
  entries: TopicState[];
}

/** Makes the controller from its saved state, and keeps saving it. */
export async function restoreController(
  law: Law,
  options: ControllerOptions,
  host: Host,
): Promise<{ controller: Controller; memory: RunMemory }> {
  const { timeBase = 'samples', kp = 0, ki = 0, kd = 0 } = options;
  const entered = v.parse(enteredSchema, { ...options, timeBase, gains: { kp, ki, kd } });
  const saved = await host.memory().load(parseState);
  const edited = (...names: (keyof Entered)[]): boolean =>
    names.some((name) => JSON.stringify(saved?.entered[name]) !== JSON.stringify(entered[name]));

  for (const { loop } of saved?.entries ?? []) {
    if (!loop?.operatingPoint) continue;
    if (edited('initial', 'timeBase')) loop.operatingPoint = undefined;
    // The saved integral may lie outside the new limits.
    else if (edited('min', 'max')) loop.operatingPoint = takeoverFrom(loop.operatingPoint.output, options);
  }
  const controller = new Controller(
    law,
    options,
    performance.now(),
    saved && { state: saved, continued: isContinued(saved) },
  );
  controller.revert((['setpoint', 'manualOutput', 'sensorTimeout'] as const).filter((name) => edited(name)));
  if (edited('gains', 'timeBase')) controller.revert(GAIN_NAMES);

  const memory = new RunMemory(
    host.memory(),
    () => ({ version: 2, entered, ...controller.state }),
    () => controller.size,
  );
  if (saved) memory.saveLater();
  if (saved && edited(...(Object.keys(enteredSchema.entries) as (keyof Entered)[]))) memory.saveSoon();
  return { controller, memory };
}

async function parseState(raw: unknown): Promise<Restored> {
  const state = v.parse(stateSchema, raw);
  if (state.version === 2) return { ...state, entries: await parseInSlices(topicSchema, state.entries) };
  // Version 1 had one loop. The first topic takes it over, and its commands hold for all topics.
  const { entered, gains, setpoint, manual, manualOutput, operatingPoint } = state;
  const sensor = { ...new SensorMonitor({}, 0).state, exists: true };
  return {
    entered,
    shared: withoutUndefined({ ...gains, setpoint, manual, manualOutput }),
    entries: operatingPoint ? [{ topic: '', loop: { onConsumer: false, operatingPoint, sensor } }] : [],
  };
}
