/** An instance as the fleet knows it. Every time in `core/` is in seconds, on a monotonic clock that is passed in. */
import type { InstanceState } from '../../messages';
import type { CpuReading, Instance } from '../providers/types';

/** Why a health check failed. */
export interface Fault {
  /**
   * `closed`: nothing listens. `unreachable`: no packet comes back. `hung`: it takes a connection and does not answer.
   * `stalled`: its server runs, and leaves a request unanswered. `status`: it answers with an error. `down`: the provider
   * says that it is not running.
   */
  kind: 'closed' | 'unreachable' | 'hung' | 'stalled' | 'status' | 'down';
  reason: string;
  /** The answer suggests that the setting is at fault, and not the instance. */
  wrongPath?: boolean;
  /** The instance is not to blame, and passes. This is what the user should do about the cause. */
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
  /** What its last check has found amiss, through no fault of its own. */
  excusedFault?: Fault;
  /** Why it is to give way to a replacement. */
  replaceReason?: string;
  /** Why it has failed its trial. */
  rejectReason?: string;
  reading?: CpuReading;
}

export const isReady = ({ state }: Member): boolean => state === 'ready';

/** It counts towards the fleet's size. */
export const isStaying = ({ state }: Member): boolean => state !== 'draining';
