import type { Load } from './profiles';

/** The results of a run's requests. */
export interface RequestTally {
  /** On the plant's own clock. */
  seconds: number;
  requests: number;
  /** Unanswered, or answered with a status of 400 or above. */
  failed: number;
  /** Mean milliseconds for a request that did not fail. */
  response: number | null;
  /** Over HTTP only: the 95th percentile of the response time, and the count of each status or error code. */
  p95?: number | null;
  statuses?: Record<string, number>;
}

export interface Run {
  name: string;
  load: Load;
  /** It describes the load, and becomes `msg.load` of the run's samples. */
  description?: string;
  /** The first seconds of the load, in which the loop settles. They are not scored. */
  warmupSeconds?: number;
}

export interface Observer {
  /** Why the run has not begun. */
  waiting(reason: string): void;
  /** `seconds` into the run, on the plant's own clock. */
  progress(seconds: number, clients: number, failed: number): void;
}

/** Whatever a load can be put on: a URL, a live fleet behind one, or the simulated fleet. */
export interface Driver {
  /** Resolves when the load has ended or `signal` has cut it short. */
  drive(run: Run, observer: Observer, signal: AbortSignal): Promise<RequestTally>;
}
