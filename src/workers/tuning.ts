import type { Designer } from '../control/tuning/tuner';
import { withThread, type Thread } from '../runtime/thread';
import type { Designs } from './tuning-worker';

function inThread<Result>(use: (thread: Thread<Designs>) => Promise<Result>): Promise<Result> {
  return withThread(require.resolve('./tuning-worker'), use);
}

/** Each calculation runs in its own thread, so mathjs does not block the flows and does not stay in memory. */
export const threadedDesigner: Designer = {
  prefetch: (...parameters) => inThread((thread) => thread.call('prefetch', parameters)),
  process: (...parameters) => inThread((thread) => thread.call('process', parameters)),
};
