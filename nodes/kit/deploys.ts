/** Tells all nodes when the flows have started. They share one listener, because Node warns of a leak from the eleventh. */
import { join } from '../../src/runtime/listeners';
import { reasonOf } from '../../src/values';
import type { DeployEvent, Red } from './red';

type Listener = (deploy: DeployEvent) => void;

const listeners = new Set<Listener>();

/** Calls `listener` each time that the flows have started, until the returned function is called. */
export function onFlowsStarted(listener: Listener): () => void {
  return join(listeners, listener);
}

/** Calls `listener` the next time that the flows have started. */
export function onceFlowsStarted(listener: Listener): void {
  const stop = onFlowsStarted((deploy) => {
    stop();
    listener(deploy);
  });
}

export function watchDeploys(red: Red): void {
  red.events.on('flows:started', (deploy: DeployEvent) => {
    for (const listener of [...listeners]) {
      try {
        listener(deploy);
      } catch (error) {
        red.log.warn(`Headroom had an error after the flows started: ${reasonOf(error)}`);
      }
    }
  });
}
