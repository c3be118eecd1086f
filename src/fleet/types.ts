import type { FleetSample, FleetState } from '../messages';
import type { Limits } from './limits';
import type { Router } from './router';

/** The paper's boot time, assumed until one has been seen. */
export const USUAL_BOOT_SECONDS = 150;

/** What the monitor, allocator and proxy share: a live fleet over a `Provider`, or the lab's simulated one. */
export interface Fleet {
  /** Between `start` and `stop`. */
  readonly started: boolean;
  /** The number of instances, ready plus booting, that the fleet is trying to have. */
  readonly wanted: number;
  /** It has not yet found out which instances run and are ready, so the counts in `state` may be too low. */
  readonly isCounting?: boolean;
  /** The proxies in front of it. */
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
  /** Replaces this instance with a new one. */
  replace(id: string): void;
  /** Takes a sample now. Gives `undefined` if there is no new reading. */
  sample(): Promise<FleetSample | undefined>;
  /** Samples every `interval` seconds of the fleet's own clock, until the returned function is called. */
  watch(interval: number, watcher: FleetWatcher): () => void;
  onEvent(listener: (event: FleetEvent) => void): () => void;
  /** Tells the listener of changes in `state` for which there is no event. */
  onChange(listener: () => void): () => void;
  onOutput(listener: (output: OutputLine) => void): () => void;
  /** Tells a router which instances are ready, until the returned function is called. */
  attach(router: Router): () => void;
  onAdjustment?(listener: (adjustment: Adjustment) => void): () => void;
  /** Lets the fleet ask which jobs its workers hold, until the returned function is called. */
  watchJobs?(read: JobReader): () => void;
  /** `removed`: the fleet was deleted from the flows, rather than redeployed or shut down. */
  close(removed: boolean): Promise<void>;
}

/** The jobs that workers have taken from a queue and have not finished. */
export interface Jobs {
  inProgress: number;
  /** The connections that hold those jobs, as the broker sees them. It is empty if the broker does not tell. */
  holders: { host: string; port: number; jobs: number }[];
}

/** Asks the broker now. It gives `undefined` if the broker does not tell, and never rejects. */
export type JobReader = () => Promise<Jobs | undefined>;

/** Who asks for a count. A fleet that is above its maximum, or was scaled to 0 by someone else, follows only a command. */
export interface Cause {
  by: 'decision' | 'command';
  reason?: string;
  /** The count is `wanted` plus this. It is needed while the fleet does not yet know what is running. */
  increment?: number;
}

/** A change that no decision or message has asked for: by an edit, a restart, healing or a rollout. */
export interface Adjustment {
  from: number;
  to: number;
  reason: string;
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
