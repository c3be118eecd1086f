import type { OutputLine } from '../types';

export interface ProviderTraits {
  /** Seconds between two listings of a steady fleet. */
  pollSeconds: number;
  /**
   * Who replaces an instance that fails. `fleet`: what is listed is the fleet's own. `shared`: the fleet replaces those
   * that it has started, and no others. `provider`: the fleet only sets their number.
   */
  healedBy: 'fleet' | 'shared' | 'provider';
  /**
   * It keeps a count, which others can change too. A listing has exactly that many instances, and its calls, other than
   * `measure`, come one at a time.
   */
  keepsCount: boolean;
}

/**
 * The system on which instances run. A provider lists and changes only the instances of its own fleet. The fleet
 * handles limits, health checks, timeouts, back-off and draining. A call that fails rejects with the cause.
 */
export interface Provider {
  readonly traits: ProviderTraits;
  /** With `watchOnly` it does not even clear away instances that have ended. */
  list(signal: AbortSignal, watchOnly?: boolean): Promise<Listing>;
  /**
   * Asks for more instances, of the current settings or else of an earlier `version`. The next `list` shows them, under a
   * provisional id if they have none yet.
   */
  create(count: number, version: Version | undefined, signal: AbortSignal): Promise<void>;
  /**
   * Asks an instance to end and forces it after `graceSeconds`. Removing one that is gone is no error. Where the
   * fleet heals all, a second call with a shorter grace brings the end forward.
   */
  remove(id: string, graceSeconds: number, signal: AbortSignal): Promise<void>;
  /** The latest readings of these instances. One with no reading is left out, never given a 0. */
  measure(ids: string[], signal: AbortSignal): Promise<CpuReading[]>;
  /** By local port, the instance that has a TCP connection from it. This is for instances that share one address. */
  ownersOfPorts?(ports: number[]): Promise<Map<number, string>>;
  /** Hands on what the instances print, bounded in rate and without secrets. */
  onOutput?(listener: (output: OutputLine) => void): void;
  /** Removes the instances that exist for this fleet alone, since it was deleted or no node uses it. */
  removeAll?(): Promise<void>;
  /** Lets go of connections and timers. Instances keep running. */
  close(): Promise<void>;
}

/** One state of the settings that instances are made with. */
export interface Version {
  id: string;
  /** All that its provider needs to make another instance, as JSON. It may hold secrets. */
  launch: object;
}

export interface Listing {
  /** Every instance that runs or has been asked for, and none that is being removed. */
  instances: Instance[];
  /** Where they are, if the settings leave that to the environment: a context and a namespace, or a region. */
  location?: string;
  /** Why the fleet must not change their number, advice first. */
  conflict?: string;
  /** The id of the version of the current settings, where the fleet has versions. */
  version?: string;
  /** A feature that the provider cannot offer here. This goes to the log. */
  notice?: string;
}

export interface Instance {
  id: string;
  /** False while the provider is still starting it, or finds it unwell. */
  running: boolean;
  /** Where it serves HTTP. A queue worker has none. */
  url?: string;
  /** The IP address from which it connects to a broker, if it has one of its own. */
  host?: string;
  /** The provider checks readiness itself, so `running` means ready and the fleet does not probe the URL. */
  selfChecked?: boolean;
  /** It stands in for an instance that has no id yet. */
  provisional?: boolean;
  /** Stands for the settings that it was made with. */
  version?: string;
  launch?: Version['launch'];
  /** Those settings have changed since. */
  outdated?: boolean;
  /** No fleet has started it. */
  foreign?: boolean;
  /** Its owner forbids its removal. */
  protected?: boolean;
  /** It is working on a job, so idle instances are removed first. This is absent if the provider does not know. */
  busy?: boolean;
  ageSeconds?: number;
  /** Why it has ended by itself. Such an instance is listed once at most. */
  ended?: string;
}

export interface CpuReading {
  id: string;
  /** Percent of what the instance is allowed. */
  cpu: number;
  /** When it was measured or, if it is a mean, when its window began. One with the time of the last is a repeat. */
  timestamp: number;
}

/** A provider as it runs in a thread. It needs no signals: a call is cancelled by ending the thread. */
export interface ProviderService {
  list(watchOnly: boolean): Promise<Listing>;
  create(count: number, version: Version | undefined): Promise<void>;
  remove(id: string, graceSeconds: number): Promise<void>;
  measure(ids: string[]): Promise<CpuReading[]>;
  removeAll?(): Promise<void>;
}
