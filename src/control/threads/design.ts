import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { design, Design } from '../tuning/design';

/** Runs `design` in a thread that ends with it, so mathjs neither holds up the flows nor stays in memory. */
export async function designInThread(...workerData: Parameters<typeof design>): Promise<Design> {
  const [result] = (await once(new Worker(require.resolve('./design-worker'), { workerData }), 'message')) as [Design];
  return result;
}
