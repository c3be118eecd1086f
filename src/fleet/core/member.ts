/** An instance as the fleet knows it. Every time in `core/` is in seconds, on a monotonic clock that is passed in. */
import type { Fault } from '../../health/fault';
import type { InstanceState } from '../../messages';
import type { CpuReading, Instance, Version } from '../providers/types';

/** What a health check has found. */
export interface CheckFailure extends Fault {
  /** If this is set, the instance passes because it is not the cause. The text says what the user should do. */
  advice?: string;
}

export interface Member extends Instance {
  state: InstanceState;
  /** When it entered its state. */
  since: number;
  /** When it was asked for or started, as far as that is known. */
  bornAt: number;
  /** `requested` by the fleet since it last started, `found` in its first listing, or `appeared` in a later one. */
  origin: 'requested' | 'found' | 'appeared';
  /** The fleet has started it, and so may replace it when it fails. */
  own: boolean;
  /** At least one health check of it has ended, with any result. */
  wasChecked: boolean;
  /** It has been ready at some time. */
  booted: boolean;
  /** It was ready when it was found, so its CPU is not that of a start-up. */
  foundReady?: boolean;
  /** It has passed its trial, and has been ready ever since. */
  proven: boolean;
  /** The latest of the checks that it has failed in a row, with their number and when the first and the last ended. */
  fault?: Fault & { checks: number; firstAt: number; lastAt: number };
  /** The failure of its last check, if the instance is not the cause. */
  toleratedFault?: CheckFailure;
  /** Why it is to be replaced. */
  replaceReason?: string;
  /** Why it has failed its trial. */
  rejectReason?: string;
  /** It is ready, but gets no requests, since its version has failed every probe. */
  keptFromTraffic?: boolean;
  /** Whether this worker has a job, if the broker tells of jobs. `possible`: some job's worker is not known. */
  job?: 'held' | 'possible' | 'none';
  reading?: CpuReading;
}

export const isReady = ({ state }: Member): boolean => state === 'ready';

/** It counts towards the fleet's size. */
export const isStaying = ({ state }: Member): boolean => state !== 'draining';

/** An instance that ends after living this many seconds has not failed to start, and is replaced at once. */
export const STABLE_SECONDS = 60;

export function isYoung({ booted, bornAt }: Member, now: number): boolean {
  return !booted || now - bornAt < STABLE_SECONDS;
}

export function versionOf({ version, launch }: Member): Version | undefined {
  return version !== undefined && launch ? { id: version, launch } : undefined;
}
