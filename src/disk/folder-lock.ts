/**
 * Keeps a second process out of a folder. The owner is the only reader of an empty LMDB file. LMDB ties each reader to
 * a lock of the operating system, which holds across containers and ends with its process, so no lock is ever stale.
 */
import { join } from 'node:path';
import { closeEnvironment, openEnvironment, type Environment } from './environment';

/** Returns the function that unlocks the folder, or nothing if another process has it. */
export function lockFolder(folder: string): (() => void) | undefined {
  const environment = openEnvironment(join(folder, 'owner.mdb'));
  const reading = countReaders(environment) === 0 ? environment.useReadTransaction() : undefined;
  const unlock = (): void => {
    reading?.done();
    closeEnvironment(environment);
  };
  // Two that start at the same moment both find the other here, and both try again later.
  if (reading && countReaders(environment) === 1) return unlock;
  unlock();
  return undefined;
}

/** The list has a line for each reader, which begins with its process id. */
function countReaders(environment: Environment): number {
  environment.readerCheck();
  return environment.readerList().match(/^\s*\d+ /gm)?.length ?? 0;
}
