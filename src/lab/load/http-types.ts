import type { Observer, RequestTally } from './driver';
import type { Load } from './profiles';

export interface HttpOptions {
  method: string;
  headers: Record<string, string>;
  body: string;
  /** Seconds that a client rests between an answer and its next request. */
  think: number;
  timeout: number;
}

export interface HttpRun extends HttpOptions {
  url: string;
  load: Load;
}

export type LoadProgress = Parameters<Observer['progress']>;

export interface ClientsService {
  play(): Promise<RequestTally>;
  /** Makes `play` resolve at once. */
  stop(): void;
}
