import type { FleetSample, FleetState } from '../messages';
import type { Limits } from './limits';
import type { Router } from './router';

/** The paper's boot time, assumed until one has been seen. */
export const USUAL_BOOT_SECONDS = 150;

/** What the monitor, allocator and proxy share: a live fleet over a `Provider`, or the lab's simulated one. */
export interface Fleet {
  /** Between `start` and `stop`. */
  readonly started: boolean;
  /** The instances that it keeps, ready plus booting, once it has caught up with what was asked. */
  readonly wanted: number;
  /** The proxies that are attached, whether they listen or not. */
  readonly routers: ReadonlySet<Router>;
  state(): FleetState;
  /** From now on, keep at least `min` instances. */
  start(): void;
  /** Removes every owned instance. */
  stop(): void;
  /** Asks for `count` instances, ready plus booting, held within `min` and `max`. */
  resize(count: number, cause?: Cause): void;
  /** Narrows `min` and `max` on behalf of `source`, until it is called with `undefined`. */
  narrow(source: object, limits: Partial<Limits> | undefined): void;
  /** Puts a new instance in the place of this one. */
  replace(id: string): void;
  /** A sample now, or none when there is nothing new to tell. */
  sample(): Promise<FleetSample | undefined>;
  /** Samples every `interval` seconds of the fleet's own clock, until the returned function is called. */
  watch(interval: number, watcher: FleetWatcher): () => void;
  onEvent(listener: (event: FleetEvent) => void): () => void;
  /** Something in `state` has changed that no event tells of. */
  onChange(listener: () => void): () => void;
  onOutput(listener: (output: OutputLine) => void): () => void;
  /** Keeps a router told of the ready instances, until the returned function is called. */
  attach(router: Router): () => void;
  /** `removed`: the fleet was deleted from the flows, rather than redeployed or shut down. */
  close(removed: boolean): Promise<void>;
}

/** Who asks for a count. A fleet that holds, as above its maximum, gives way to a command and not to a decision. */
export interface Cause {
  by: 'decision' | 'command';
  reason?: string;
}

export interface FleetWatcher {
  sample(sample: FleetSample): void;
  /** Why there is no sample. */
  waiting(reason: string): void;
  failed(error: Error): void;
}

export interface FleetEvent {
  event: 'booting' | 'ready' | 'unhealthy' | 'draining' | 'removed' | 'failed' | 'warning';
  /** The instance; absent when the event is about the fleet or its provider. */
  id?: string;
  reason?: string;
  /** With a failure, the last lines that the instance printed. */
  output?: string[];
  timestamp: number;
}

/** A line that an instance has printed. */
export interface OutputLine {
  id: string;
  stream: 'stdout' | 'stderr';
  line: string;
  /** Lines before this one were left out, to keep within the rate. */
  skipped?: boolean;
}

/**
 * A place where instances run. It shows and touches only the instances of its own fleet. Limits, health checks,
 * time-outs, back-off and draining are the fleet's work. A call that fails rejects with the cause.
 */
export interface Provider {
  /** Seconds between two looks at a steady fleet. */
  readonly pollSeconds: number;
  /** Every owned instance that runs or has been asked for, and none that is being removed. */
  list(signal: AbortSignal): Promise<Instance[]>;
  /** Asks for more instances. The next `list` shows them, under a provisional id if they have none yet. */
  create(count: number, signal: AbortSignal): Promise<void>;
  /** Asks an instance to end and forces it after `graceSeconds`. Removing one that is gone is no error. */
  remove(id: string, graceSeconds: number, signal: AbortSignal): Promise<void>;
  /** The latest readings of these instances. One with no reading is left out, never given a 0. */
  measure(ids: string[], signal: AbortSignal): Promise<Reading[]>;
  /** Lets go of connections and timers. Instances keep running, unless the fleet is `removed` and nothing else owns them. */
  close(removed: boolean): Promise<void>;
}

export interface Instance {
  id: string;
  /** False while the provider is still starting it. */
  running: boolean;
  /** Where it serves HTTP. A queue worker has none. */
  url?: string;
  /** The provider checks readiness itself, so `running` means ready and the fleet does not probe the URL. */
  checked?: boolean;
  /** It stands in for an instance that has no id yet. */
  provisional?: boolean;
  /** It was made with settings that have changed since. */
  outdated?: boolean;
  /** Why it has ended by itself. Such an instance is listed once at most. */
  ended?: string;
}

export interface Reading {
  id: string;
  /** Percent of what the instance is allowed. */
  cpu: number;
  /** When it was measured. A reading with the time of the last one is a repeat. */
  timestamp: number;
}
