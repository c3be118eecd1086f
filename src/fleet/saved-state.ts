/** What a live fleet carries over a redeploy and a restart. */
import * as v from 'valibot';
import { amount } from '../schemas';
import type { Checkpoint } from './core/supervisor';
import type { VersionRecord } from './core/versions';
import { encrypt, decrypt } from './encryption';

export interface SavedFleet {
  /** Absent until it is first started or stopped. */
  started?: boolean;
  /** It was told to stop, and has instances left to remove. */
  stopping: boolean;
  /** The fleet may have instances of its own, which must be removed when it is deleted. */
  hasRun: boolean;
  bootSeconds?: number;
  /** The cluster and namespace, or the region, that the provider last reported. */
  location?: string;
  checkpoint: Checkpoint;
}

/**
 * The settings that say which instances the fleet controls. If one of them changes, an earlier `start` no longer
 * applies.
 */
export type FleetIdentity = Record<(typeof IDENTITY_SETTINGS)[number], string>;

const IDENTITY_SETTINGS = [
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
/**
 * The weight of the latest boot in the learned boot time. With this weight, the estimate follows a change within a few
 * boots.
 */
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
  identity: FleetIdentity,
  secret: string,
): SavedFleet & { version: number; place: string; sealedVersions?: string } {
  const { versions, ...checkpoint } = state.checkpoint;
  const sealedVersions = versions?.proven.length ? encrypt(versions, secret) : undefined;
  return { ...state, checkpoint, sealedVersions, version: VERSION, place: nameOf(identity) };
}

/** Returns `undefined` if the state belongs to a fleet with another identity. Throws if the state is damaged. */
export function restoreFleet(
  stored: unknown,
  identity: FleetIdentity,
  secret: string,
  warn: (text: string) => void,
): SavedFleet | undefined {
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
    if (state.place !== nameOf(identity)) return undefined;
    const { sealedVersions, ...saved } = state;
    const versions = sealedVersions ? decryptVersions(sealedVersions, secret, warn) : undefined;
    return { ...saved, checkpoint: { ...saved.checkpoint, versions } };
  }
  const { of, started, bootSeconds } = state;
  const isSameFleet = of === [identity.provider, identity.deployment, identity.group].join();
  return isSameFleet ? { ...freshState(), started, hasRun: started, bootSeconds } : undefined;
}

/** Text that can be decrypted was written by `storedForm`, so its form needs no check. */
function decryptVersions(encrypted: string, secret: string, warn: (text: string) => void): VersionRecord | undefined {
  try {
    return decrypt(encrypted, secret) as VersionRecord;
  } catch {
    warn(
      'The last proven version is forgotten: it was encrypted with another credentialSecret, or by another Node-RED',
    );
    return undefined;
  }
}

function nameOf(identity: FleetIdentity): string {
  return JSON.stringify(IDENTITY_SETTINGS.map((setting) => identity[setting]));
}
