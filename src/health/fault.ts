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

/** It takes two failed checks, so that one lost packet or one long garbage collection takes no server out of service. */
export const CHECKS_TO_FAIL = 2;
/**
 * A single request can be the cause of its own failure, so it takes several to suspect the server. Envoy uses the same
 * number.
 */
export const REQUESTS_TO_FAIL = 5;

/** A healthy service answers 503 when it is overloaded. Taking it out of service would make the overload worse. */
export function isServerFailure(status: number): boolean {
  return status >= 500 && status !== 503;
}

/** The server is running, so it may still answer other requests than the one that it fails. */
export function hasLiveServer({ kind }: Fault): boolean {
  return kind === 'status' || kind === 'stalled';
}

/** An overloaded server shows these faults too. */
export function isLate({ kind }: Fault): boolean {
  return kind === 'hung' || kind === 'stalled' || kind === 'unreachable';
}
