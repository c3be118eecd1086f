/** What passes between Node-RED's thread and the proxy's. Durations are seconds. */
import type { ConnectionOptions, SecureContextOptions } from 'node:tls';
import type { Backend } from '../fleet/router';

export interface ProxySettings {
  host: string;
  port: number;
  balance: 'round-robin' | 'least-connections';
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

export interface BackendStatistics extends Backend, Traffic {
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

/** Where the running totals lie in the memory that both threads share. */
export const TOTALS = { offered: 0, served: 1, milliseconds: 2 } as const;

export interface WorkerData {
  settings: ProxySettings;
  backends: Backend[];
  totals: Float64Array;
}

export type Command =
  | { kind: 'configure'; settings: ProxySettings }
  | { kind: 'route'; backends: Backend[] }
  | { kind: 'drain'; id: string; ticket: number }
  | { kind: 'close'; ticket: number };

export type Notice =
  | { kind: 'listening' }
  | { kind: 'failed'; reason: string }
  | { kind: 'statistics'; statistics: Statistics }
  | { kind: 'done'; ticket: number };
