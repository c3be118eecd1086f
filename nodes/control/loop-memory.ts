/** What a controller keeps over a deploy and a restart: what it was sent, manual mode, and in seconds its integral. */
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import type { Gains } from '../../src/control/law';
import type { Loop, LoopOptions } from '../../src/control/loop';
import type { Host } from '../kit/define';
import { keepSaving } from '../kit/saving';

const gainsSchema = v.object({ kp: v.number(), ki: v.number(), kd: v.number() });
const numberOrNone = v.nullish(v.number(), null);
const stateSchema = v.object({
  version: v.literal(1),
  /** The settings that the rest stands in for. Once the user has edited one of those, the edit wins. */
  entered: v.object({
    gains: gainsSchema,
    timeBase: v.string(),
    setpoint: numberOrNone,
    manualOutput: numberOrNone,
    initial: numberOrNone,
    min: numberOrNone,
    max: numberOrNone,
  }),
  gains: gainsSchema,
  setpoint: numberOrNone,
  manual: v.boolean(),
  manualOutput: numberOrNone,
  operatingPoint: v.nullish(
    v.object({ output: v.number(), memory: v.record(v.string(), v.number()), takingOver: v.boolean() }),
    null,
  ),
});
type LoopState = v.InferOutput<typeof stateSchema>;
type Entered = LoopState['entered'];

/** What the dialog is told of gains that are in force in place of the entered ones. */
export interface TunedGains {
  gains: Gains;
  entered: Gains;
}

export interface LoopMemory {
  /** Saves the loop if it has changed, as happens each minute anyway. */
  save(): Promise<void>;
  close(): Promise<void>;
}

/** Restores the loop, and keeps saving it. */
export async function rememberLoop(loop: Loop, options: LoopOptions, host: Host): Promise<LoopMemory> {
  const { timeBase = 'samples', setpoint = null, manualOutput = null, initial = null, min, max } = options;
  const entered: Entered = { gains: loop.gains, timeBase, setpoint, manualOutput, initial, min, max };
  const state = (): LoopState => ({
    version: 1,
    entered,
    gains: loop.gains,
    setpoint: loop.setpoint ?? null,
    manual: loop.manual,
    manualOutput: loop.manualOutput ?? null,
    // In samples a deploy begins a new run, as the thesis's experiments need.
    operatingPoint: (timeBase === 'seconds' && loop.operatingPoint) || null,
  });

  const memory = host.memory();
  const restored = await memory.load((saved) => v.parse(stateSchema, saved));
  if (restored) restore(loop, restored, entered);

  let saved = restored ?? state();
  const changed = (): LoopState | undefined => (isDeepStrictEqual(saved, state()) ? undefined : (saved = state()));
  const save = async (): Promise<void> => {
    if (changed()) await memory.save(saved);
  };
  await save();

  if (loop.takesGains) {
    host.query('gains', (): TunedGains | null =>
      isDeepStrictEqual(loop.gains, entered.gains) ? null : { gains: loop.gains, entered: entered.gains },
    );
    host.action('forget-gains', () => {
      loop.gains = entered.gains;
      return save();
    });
  }
  const stopSaving = keepSaving(memory, changed);
  return { save, close: () => stopSaving().then(() => memory.written) };
}

function restore(loop: Loop, saved: LoopState, entered: Entered): void {
  const unedited = (...names: (keyof Entered)[]): boolean =>
    names.every((name) => isDeepStrictEqual(saved.entered[name], entered[name]));

  if (unedited('gains', 'timeBase')) loop.gains = saved.gains;
  if (unedited('setpoint')) loop.setpoint = saved.setpoint ?? undefined;
  if (unedited('manualOutput')) loop.manualOutput = saved.manualOutput ?? undefined;
  if (saved.operatingPoint && unedited('initial', 'timeBase')) {
    // An integral from within other limits could lie beyond these.
    if (unedited('min', 'max')) loop.resume(saved.operatingPoint);
    else loop.carryOnFrom(saved.operatingPoint.output);
  }
  if (saved.manual) loop.take({ reset: false, enable: false });
}
