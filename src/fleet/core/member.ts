/** An instance as the fleet knows it. Every time in `core/` is in seconds, on a monotonic clock that is passed in. */
import type { Fault } from '../../health/fault';
import type { InstanceState } from '../../messages';
import type { CpuReading, Instance, Version } from '../providers/types';

/** What a health check has found. */
export interface Finding extends Fault {
  /** The instance is not at fault, and passes. This is what the user should do about the cause. */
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
  /** The fleet has started it, and so may judge it. */
  own: boolean;
  /** A health check of it has ended, either way. */
  examined: boolean;
  /** It has been ready at some time. */
  booted: boolean;
  /** It was ready when it was found, so its CPU is not that of a start-up. */
  foundReady?: boolean;
  /** It has passed its trial, and has been ready ever since. */
  proven: boolean;
  /** The latest of the checks that it has failed in a row, with their number and when the first and the last ended. */
  fault?: Fault & { checks: number; firstAt: number; lastAt: number };
  /** What its last check has found wrong, where the instance is not at fault. */
  excusedFault?: Finding;
  /** Why it is to give way to a replacement. */
  replaceReason?: string;
  /** Why it has failed its trial. */
  rejectReason?: string;
  /** It is ready, but gets no requests, since its version has failed every probe. */
  withheld?: boolean;
  /** Whether this worker has a job, if the broker tells of jobs. `possible`: some job's worker is not known. */
  job?: 'held' | 'possible' | 'none';
  reading?: CpuReading;
}

export const isReady = ({ state }: Member): boolean => state === 'ready';

/** It counts towards the fleet's size. */
export const isStaying = ({ state }: Member): boolean => state !== 'draining';

export function versionOf({ version, launch }: Member): Version | undefined {
  return version !== undefined && launch ? { id: version, launch } : undefined;
}
