import type { Designer } from '../control/tuning/tuner';
import { withThread, type Thread } from '../runtime/thread';
import type { Designs } from './tuning-worker';

function inThread<Result>(use: (thread: Thread<Designs>) => Promise<Result>): Promise<Result> {
  return withThread(require.resolve('./tuning-worker'), use);
}

/** Designs in a thread that ends with the design, so mathjs neither holds up the flows nor stays in memory. */
export const threadedDesigner: Designer = {
  prefetch: (...parameters) => inThread((thread) => thread.call('prefetch', parameters)),
  process: (...parameters) => inThread((thread) => thread.call('process', parameters)),
};
