/** What a live fleet carries over a redeploy and a restart. */
import type { Checkpoint } from './core/supervisor';

export interface SavedFleet {
  /** Absent until it is first started or stopped. */
  started?: boolean;
  /** It was told to stop, and has instances left to remove. */
  stopping: boolean;
  /** It may have instances of its own, which go when it does. */
  hasRun: boolean;
  bootSeconds?: number;
  /** Where its provider last said that it was. */
  location?: string;
  checkpoint: Checkpoint;
}

/** The settings that say which instances are meant. Having started one fleet is no leave to take over another. */
export type Place = Record<(typeof PLACE_SETTINGS)[number], string>;

const PLACE_SETTINGS = [
  'provider',
  'deployment',
  'namespace',
  'context',
  'kubeconfig',
  'group',
  'region',
  'endpoint',
  'socket',
  'owner',
] as const;

const VERSION = 2;

export function freshState(): SavedFleet {
  return { stopping: false, hasRun: false, checkpoint: { own: [], booted: [] } };
}

export function storedForm(state: SavedFleet, place: Place): SavedFleet & { version: number; place: string } {
  return { ...state, version: VERSION, place: nameOf(place) };
}

/** `undefined` if the state is that of another place. Throws if it is damaged. */
export async function restoreFleet(stored: unknown, place: Place): Promise<SavedFleet | undefined> {
  const v = await import('valibot');
  const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
  const ids = v.array(v.string());
  const target = v.object({ wanted: amount, count: amount, max: amount, paused: v.boolean() });
  const schema = v.variant('version', [
    v.object({ version: v.literal(1), of: v.string(), started: v.boolean(), bootSeconds: v.optional(amount) }),
    v.object({
      version: v.literal(VERSION),
      place: v.string(),
      started: v.optional(v.boolean()),
      stopping: v.boolean(),
      hasRun: v.boolean(),
      bootSeconds: v.optional(amount),
      location: v.optional(v.string()),
      checkpoint: v.object({ own: ids, booted: ids, target: v.optional(target) }),
    }),
  ]);

  const state = v.parse(schema, stored);
  if (state.version === VERSION) return state.place === nameOf(place) ? state : undefined;
  const { of, started, bootSeconds } = state;
  const isSamePlace = of === [place.provider, place.deployment, place.group].join();
  return isSamePlace ? { ...freshState(), started, hasRun: started, bootSeconds } : undefined;
}

function nameOf(place: Place): string {
  return JSON.stringify(PLACE_SETTINGS.map((setting) => place[setting]));
}
