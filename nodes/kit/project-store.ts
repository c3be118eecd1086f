/** Chooses the folder for saved state. Each Node-RED project has its own, because a copied flow keeps its node ids. */
import { join } from 'node:path';
import { Store } from '../../src/runtime/store';
import { isRecord, reasonOf } from '../../src/values';
import { involves } from './node-ids';
import type { FlowsEvent, Red } from './red';

/** It holds the local queues and the outboxes of all nodes. */
const QUEUES_FILE = 'queues.mdb';

/** By folder. */
const stores = new Map<string, Store>();

/** It holds the state of flows that are in no project, and the files that all projects share. */
export function sharedFolder(red: Red): string {
  return join(red.settings.userDir ?? '.', 'headroom');
}

/** The store of the project that is active now. */
export function storeOf(red: Red): Store {
  const project = activeProject(red);
  const folder = project ? join(sharedFolder(red), 'projects', encodeURIComponent(project)) : sharedFolder(red);
  if (!stores.has(folder)) stores.set(folder, new Store(folder));
  return stores.get(folder)!;
}

/** State in the shared folder goes to the first project that has its node. The move ends before any node starts. */
export function moveStateIntoProjects(red: Red): void {
  red.events.on('flows:starting', ({ config }: FlowsEvent) => {
    if (!activeProject(red) || red.settings.readOnly) return;
    const ids = config.flows.map(({ id }) => id);
    const hasBroker = config.flows.some(({ type }) => type === 'headroom-broker');
    try {
      storeOf(red).adopt(sharedFolder(red), (id, name) => (name === QUEUES_FILE ? hasBroker : involves(id, ids)));
    } catch (error) {
      red.log.warn(`Headroom could not move saved state into the folder of this project: ${reasonOf(error)}`);
    }
  });
}

function activeProject(red: Red): string | undefined {
  const projects = red.settings.editorTheme?.projects?.enabled ? red.settings.get('projects') : undefined;
  return isRecord(projects) && typeof projects.activeProject === 'string' ? projects.activeProject : undefined;
}
