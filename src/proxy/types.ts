/** What passes between Node-RED's thread and the proxy's. Durations are seconds. */
import type { ConnectionOptions, SecureContextOptions } from 'node:tls';
import type { Backend, BackendOutcomes, RouterEvent } from '../fleet/router';

export interface ProxySettings {
  host: string;
  /** 0 takes any free port. */
  port: number;
  balance: 'round-robin' | 'least-connections';
  sticky: 'none' | 'cookie';
  /** What the sticky cookie's values are made from. */
  stickySecret: string;
  interval: number;
  /** The certificate shown to clients. Without one they speak plain HTTP. */
  tls?: SecureContextOptions;
  backendTls?: ConnectionOptions;
  trustForwarded: boolean;
  responseTimeout: number;
  streamTimeout: number;
  headerTimeout: number;
  clientTimeout: number;
  waitTimeout: number;
  bootWait: number;
  maxWaiting: number;
  maxPerBackend?: number;
  maxConnections: number;
  maxHeaderBytes: number;
}

/** Milliseconds from a request's head to its response's. */
export type Latency = Record<'mean' | 'p50' | 'p90' | 'p99' | 'max', number>;

/** One interval's traffic. */
export interface Traffic {
  requests: number;
  /** Requests per second. */
  rate: number;
  errors: number;
  /** `null` when nothing was answered. */
  latency: Latency | null;
}

export interface BackendStatistics extends Pick<Backend, 'id' | 'url'>, Traffic {
  state: 'up' | 'out' | 'draining';
  /** Why it is out. */
  reason?: string;
  inFlight: number;
}

export interface Statistics extends Traffic {
  retries: number;
  aborted: number;
  connections: number;
  waiting: number;
  backends: BackendStatistics[];
}

export interface WorkerData {
  settings: ProxySettings;
  backends: Backend[];
  /** The port that an earlier thread was given for a `port` of 0. */
  assignedPort: number | undefined;
  counters: SharedArrayBuffer;
}

/** Calls take effect in the order in which they are made, so a `drained` always sees the `route` before it. */
export interface ProxyService {
  configure(settings: ProxySettings): void;
  route(backends: Backend[]): void;
  drained(id: string): Promise<void>;
  /** Shows that the thread answers. `booting`: a first back end is on its way. */
  heartbeat(booting: boolean): Map<string, BackendOutcomes>;
  /** Frees the port. */
  close(): void;
  /** Resolves when the last client has gone, or has been cut off after `graceSeconds`. */
  finished(graceSeconds: number): Promise<void>;
}

export type ProxyEvent =
  | RouterEvent
  | { event: 'listening'; address: string; port: number }
  | { event: 'cannot-listen'; reason: string }
  | { event: 'statistics'; statistics: Statistics };
