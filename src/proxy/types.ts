/** What passes between Node-RED's thread and the proxy's. Durations are seconds. */
import type { ConnectionOptions, SecureContextOptions } from 'node:tls';
import type { Backend, RouterEvent } from '../fleet/router';
import type { Outcomes } from '../health/fault';

export interface ProxySettings {
  /** While this is false, the port is closed. */
  started: boolean;
  host: string;
  /** 0 takes any free port. */
  port: number;
  balance: 'round-robin' | 'least-connections';
  sticky: 'none' | 'cookie';
  /** The key from which the values of the sticky cookie are made. */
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
  /** The paths and the user agents of uptime monitors. */
  monitorPaths: string[];
  monitorAgents: string[];
}

/**
 * Why a proxy has no back end. `asleep`: its fleet wants no instance. `booting`: the first instance is starting.
 * `recovering`: an instance is starting after a failure. `down`: no instance is expected.
 */
export type NoBackendReason = 'asleep' | 'booting' | 'recovering' | 'down';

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
  /** How it is failing. */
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
  route(backends: Backend[], noBackendReason: NoBackendReason): void;
  closeIdle(id: string): void;
  drained(id: string): Promise<void>;
  /** Shows that the thread answers. */
  heartbeat(noBackendReason: NoBackendReason): Map<string, Outcomes>;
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
