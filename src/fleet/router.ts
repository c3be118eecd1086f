/** What a fleet and its proxy tell each other. */
import type { Outcomes } from '../health/fault';

export interface Backend {
  id: string;
  url: string;
  healthPath?: string;
  /** Its fleet checks its health, so the router does not. */
  checkedByFleet?: boolean;
}

/** Running totals since the router started. The difference between two of them is the traffic in between. */
export interface TrafficTotals {
  /** Requests that arrived, whatever became of them. */
  offered: number;
  /** Requests that a back end answered with a status below 500. */
  served: number;
  /** Requests that a back end answered with 5xx. The router's own refusals are not among them. */
  failed: number;
  /** The sum of the response times of those served. */
  milliseconds: number;
  /** Requests in flight at the back ends, integrated over time. Its rate is the mean concurrency. */
  requestSeconds: number;
}

/** What the router holds at this moment. */
export interface Occupancy {
  /** Requests that are waiting for a back end. */
  waiting: number;
  /** Open WebSockets and event streams. They are in use, but are no part of the concurrency. */
  streams: number;
}

export interface BackendFault {
  reason: string;
  /** It gets no requests. False for one that fails requests while half of the back ends are ejected already. */
  out: boolean;
}

export type RouterEvent =
  /** The back end fails its checks or its requests. This comes again when the fault changes. */
  | { event: 'failing'; id: string; fault: BackendFault }
  /** A back end that was failing works again. */
  | { event: 'recovered'; id: string }
  /** The first request has begun to wait, and there is no back end at all. */
  | { event: 'waiting' };

/** Whatever sends work to a fleet's instances: the proxy. */
export interface Router {
  /** Where a client on this machine reaches it, while it listens. */
  readonly url: string | undefined;
  readonly backends: Backend[];
  /** New requests go to these back ends only. */
  route(backends: Backend[]): void;
  /** Resolves once a back end that `route` has left out has no request in flight. */
  drained(id: string): Promise<void>;
  totals(): TrafficTotals;
  occupancy(): Occupancy;
  /** Up to a second old. Zeros for a back end that is not routed to. */
  outcomes(id: string): Outcomes;
  /** Closes its idle connections to this back end. */
  closeIdle(id: string): void;
  /** Until the returned function is called. */
  onEvent(listener: (event: RouterEvent) => void): () => void;
}
