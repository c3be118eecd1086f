/** What a controller keeps over a deploy and a restart: gains that it was sent, and manual mode. */
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import type { Gains } from '../../src/control/law';
import type { Loop, LoopOptions } from '../../src/control/loop';
import type { Host } from '../kit/define';

const gainsSchema = v.object({ kp: v.number(), ki: v.number(), kd: v.number() });
const stateSchema = v.object({
  version: v.literal(1),
  /** The settings that the gains stand in for. Once the user has edited those, the edit wins. */
  entered: v.object({ gains: gainsSchema, timeBase: v.string(), manualOutput: v.nullable(v.number()) }),
  gains: gainsSchema,
  manual: v.boolean(),
  manualOutput: v.nullable(v.number()),
});
type LoopState = v.InferOutput<typeof stateSchema>;

/** What the dialog is told of gains that are in force in place of the entered ones. */
export interface TunedGains {
  gains: Gains;
  entered: Gains;
}

/** Restores the loop, and returns the function that saves it if it has changed. */
export async function rememberLoop(loop: Loop, options: LoopOptions, host: Host): Promise<() => Promise<void>> {
  const entered = {
    gains: loop.gains,
    timeBase: options.timeBase ?? 'samples',
    manualOutput: options.manualOutput ?? null,
  };
  const state = (): LoopState => {
    const { gains, manual, manualOutput = null } = loop;
    return { version: 1, entered, gains, manual, manualOutput };
  };
  const memory = host.memory();
  const restored = await memory.load((saved) => v.parse(stateSchema, saved));
  if (restored) {
    const { gains, timeBase, manualOutput } = restored.entered;
    if (isDeepStrictEqual(gains, entered.gains) && timeBase === entered.timeBase) loop.gains = restored.gains;
    if (manualOutput === entered.manualOutput) loop.manualOutput = restored.manualOutput ?? undefined;
    loop.manual = restored.manual;
  }

  let saved = restored ?? state();
  const save = async (): Promise<void> => {
    if (!isDeepStrictEqual(saved, state())) await memory.save((saved = state()));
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
  return save;
}
