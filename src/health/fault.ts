/** What the fleet and the proxy both mean by a server that is not healthy. */

/** Why a health check failed. */
export interface Fault {
  /**
   * `closed`: nothing listens. `unreachable`: no packet comes back. `hung`: it takes a connection and does not answer.
   * `stalled`: its server runs, and leaves a request unanswered. `status`: it answers with an error. `down`: its provider
   * says that it is not running.
   */
  kind: 'closed' | 'unreachable' | 'hung' | 'stalled' | 'status' | 'down';
  reason: string;
  /** The system's name for the error, such as ECONNREFUSED. */
  code?: string;
  /** The status with which the health path has answered. */
  status?: number;
  /** The health path has never answered 2xx, and its answer is below 500. So the setting may be wrong. */
  wrongPath?: boolean;
}

/** How a server has answered the proxy's requests. The totals run from when it was first routed to. */
export interface Outcomes {
  /** Answers below 500. */
  served: number;
  /** Answers of 5xx, timeouts and broken connections. */
  failed: number;
  /** Failures since its last good response. Load shedding is not counted. */
  failuresInARow: number;
  /** Requests that wait for its answer now. */
  unanswered: number;
}

/** One lost packet or one long pause for garbage collection takes no server out of service. */
export const CHECKS_TO_FAIL = 2;
/** One request may fail by its own fault, so it takes several to suspect the server. Envoy uses the same number. */
export const REQUESTS_TO_FAIL = 5;

/** A 503 is how a healthy service sheds load. More instances cure it, and fewer make it worse. */
export function isServerFailure(status: number): boolean {
  return status >= 500 && status !== 503;
}

/** Its server runs, so it may still be of use for other requests than the one that it fails. */
export function hasLiveServer({ kind }: Fault): boolean {
  return kind === 'status' || kind === 'stalled';
}

/** An overloaded server shows these faults too. */
export function isLate({ kind }: Fault): boolean {
  return kind === 'hung' || kind === 'stalled' || kind === 'unreachable';
}
