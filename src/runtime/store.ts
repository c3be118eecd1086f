/** The folder in which nodes keep what must outlive a restart. */
import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { access, constants, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import { Turns } from '../turns';
import { isRecord } from '../values';
import { readState, writeState, type State } from './state-file';

const STATE = '.state';
const DAMAGED = '.damaged';

/** Operations on one node's state take effect in the order in which they were asked for. */
export class Store {
  /** By id, the nodes that have unfinished operations. */
  private readonly queues = new Map<string, { turns: Turns; length: number }>();

  constructor(readonly folder: string) {}

  /** Makes the folder, and rejects if it cannot be written. */
  async prepare(): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    await access(this.folder, constants.W_OK);
  }

  /** Moves here what another folder holds for the nodes that `isOwn` accepts. It never replaces anything. */
  adopt(folder: string, isOwn: (id: string, name: string) => boolean): void {
    for (const name of existsSync(folder) ? readdirSync(folder) : []) {
      const id = name.slice(0, Math.max(0, name.lastIndexOf('.')));
      if (!isOwn(unescape(id), name) || existsSync(join(this.folder, name))) continue;
      mkdirSync(this.folder, { recursive: true });
      renameSync(join(folder, name), join(this.folder, name));
    }
  }

  /** The path of one of the node's files, such as its `.outbox`. The store deletes only state files. */
  pathOf(id: string, extension: string): string {
    return join(this.folder, encodeURIComponent(id) + extension);
  }

  /** The ids of the nodes that have a path with this extension. */
  async ids(extension = STATE): Promise<string[]> {
    const names = (await readdir(this.folder).catch(unlessMissing)) ?? [];
    return names
      .filter((name) => name.endsWith(extension))
      .map((name) => decodeURIComponent(name.slice(0, -extension.length)));
  }

  /** `undefined` if nothing is stored. */
  read(id: string): Promise<unknown> {
    return this.run(id, () => readState(this.pathOf(id, STATE)).catch(unlessMissing));
  }

  write(id: string, state: State): Promise<void> {
    return this.run(id, async () => {
      await this.prepare();
      await writeState(this.pathOf(id, STATE), state);
    });
  }

  /** Moves the node's damaged state to another file, and returns the path. If `state` is given, that is written there. */
  setAside(id: string, state?: unknown): Promise<string> {
    const file = this.pathOf(id, DAMAGED);
    return this.run(id, async () => {
      await this.prepare();
      if (state === undefined) await rename(this.pathOf(id, STATE), file);
      else await writeState(file, { version: 0, entries: [state] });
      return file;
    });
  }

  delete(id: string): Promise<unknown> {
    const remove = (extension: string): Promise<void> => rm(this.pathOf(id, extension), { force: true });
    return this.run(id, () => Promise.all([STATE, `${STATE}.draft`, DAMAGED].map(remove)));
  }

  private run<Result>(id: string, operation: () => Promise<Result>): Promise<Result> {
    const queue = this.queues.get(id) ?? { turns: new Turns(), length: 0 };
    this.queues.set(id, queue);
    queue.length++;
    return queue.turns.run(operation).finally(() => --queue.length === 0 && this.queues.delete(id));
  }
}

function unlessMissing(error: unknown): undefined {
  if (isRecord(error) && (error.code === 'ENOENT' || error.code === 'ENOTDIR')) return undefined;
  throw error;
}
