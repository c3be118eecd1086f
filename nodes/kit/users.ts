/** Which running nodes refer to a config node. Node-RED starts a config node whether or not any does. */
import { join } from '../../src/runtime/listeners';
import { parseSettings } from './parse';
import type { Settings } from './settings';

export interface User {
  type: string;
  /** Its settings, without those that have a problem. A config setting holds its node's id. */
  values: Record<string, unknown>;
}

const running = new Set<User & { configIds: unknown[] }>();

/** Counts a node among the users of the config nodes that it names, until the returned function is called. */
export function addUser(type: string, settings: Settings, config: Record<string, unknown>): () => void {
  const { values } = parseSettings(settings, config);
  const configIds = Object.keys(settings).flatMap((key) => (settings[key].kind === 'config' ? [values[key]] : []));
  return join(running, { type, values, configIds });
}

/** Complete only once the flows have started. */
export function usersOf(configId: string): User[] {
  return [...running].filter(({ configIds }) => configIds.includes(configId));
}
