import { withThread, type Thread } from '../../runtime/thread';
import type { design, Design } from '../tuning/design';

/** Runs `design` in a thread that ends with it, so mathjs neither holds up the flows nor stays in memory. */
export function designInThread(...parameters: Parameters<typeof design>): Promise<Design> {
  return withThread(require.resolve('./design-worker'), (thread: Thread<{ design: typeof design }>) =>
    thread.call('design', parameters),
  );
}
