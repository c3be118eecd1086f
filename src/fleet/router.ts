/** What a fleet and its proxy tell each other. */

export interface Backend {
  id: string;
  url: string;
  /** What the router's checks ask for. */
  healthPath?: string;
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
  /** Requests that are held for want of a back end. */
  waiting: number;
  /** Open WebSockets and event streams. They are in use, but are no part of the concurrency. */
  streams: number;
}

/** Running totals of one back end, since it was first routed to. */
export interface BackendOutcomes {
  /** Answers below 500. */
  served: number;
  /** Answers of 5xx, timeouts and broken connections. */
  failed: number;
}

export interface BackendFault {
  /** It takes no connection; it answers neither requests nor checks; or it has failed several requests in a row. */
  kind: 'unreachable' | 'hung' | 'errors';
  reason: string;
}

export type RouterEvent =
  /** The back end has been taken out. While it stays out, this comes again with each check that it fails. */
  | { event: 'failing'; id: string; fault: BackendFault }
  /** A back end that was taken out is in use again. */
  | { event: 'recovered'; id: string }
  /** A request is held, none was before it, and there is no back end at all. */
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
  outcomes(id: string): BackendOutcomes;
  /** Until the returned function is called. */
  onEvent(listener: (event: RouterEvent) => void): () => void;
}
