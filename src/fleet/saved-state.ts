/** What a live fleet carries over a redeploy and a restart. */
import type { Checkpoint } from './core/supervisor';
import type { VersionRecord } from './core/versions';
import { seal, unseal } from './seal';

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

/** The settings that say which instances are meant. A start of one fleet does not allow taking over another. */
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
/** The weight of the latest boot in the learned boot time, which so follows a change within a few boots. */
const BOOT_SMOOTHING = 0.3;

export function freshState(): SavedFleet {
  return { stopping: false, hasRun: false, checkpoint: { own: [], booted: [] } };
}

export function learnBoot(state: SavedFleet, seconds: number): void {
  const learned = state.bootSeconds ?? seconds;
  state.bootSeconds = learned + BOOT_SMOOTHING * (seconds - learned);
}

/** A version's command and environment may hold secrets, so the versions are encrypted with `secret`. */
export function storedForm(
  state: SavedFleet,
  place: Place,
  secret: string,
): SavedFleet & { version: number; place: string; sealedVersions?: string } {
  const { versions, ...checkpoint } = state.checkpoint;
  const sealedVersions = versions?.proven.length ? seal(versions, secret) : undefined;
  return { ...state, checkpoint, sealedVersions, version: VERSION, place: nameOf(place) };
}

/** `undefined` if the state is that of another place. Throws if it is damaged. */
export async function restoreFleet(
  stored: unknown,
  place: Place,
  secret: string,
  warn: (text: string) => void,
): Promise<SavedFleet | undefined> {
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
      sealedVersions: v.optional(v.string()),
    }),
  ]);

  const state = v.parse(schema, stored);
  if (state.version === VERSION) {
    if (state.place !== nameOf(place)) return undefined;
    const { sealedVersions, ...saved } = state;
    const versions = sealedVersions ? openVersions(sealedVersions, secret, warn) : undefined;
    return { ...saved, checkpoint: { ...saved.checkpoint, versions } };
  }
  const { of, started, bootSeconds } = state;
  const isSamePlace = of === [place.provider, place.deployment, place.group].join();
  return isSamePlace ? { ...freshState(), started, hasRun: started, bootSeconds } : undefined;
}

/** Text that can be decrypted was written by `storedForm`, so its form needs no check. */
function openVersions(sealed: string, secret: string, warn: (text: string) => void): VersionRecord | undefined {
  try {
    return unseal(sealed, secret) as VersionRecord;
  } catch {
    warn(
      'The last proven version is forgotten: it was encrypted with another credentialSecret, or by another Node-RED',
    );
    return undefined;
  }
}

function nameOf(place: Place): string {
  return JSON.stringify(PLACE_SETTINGS.map((setting) => place[setting]));
}
