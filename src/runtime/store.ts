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
  private readonly turns = new Map<string, Turns>();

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
    return this.turnsOf(id).run(() => readState(this.pathOf(id, STATE)).catch(unlessMissing));
  }

  write(id: string, state: State): Promise<void> {
    return this.turnsOf(id).run(async () => {
      await this.prepare();
      await writeState(this.pathOf(id, STATE), state);
    });
  }

  /** Moves the node's damaged state to another file, and returns the path. If `state` is given, that is written there. */
  setAside(id: string, state?: unknown): Promise<string> {
    const file = this.pathOf(id, DAMAGED);
    return this.turnsOf(id).run(async () => {
      await this.prepare();
      if (state === undefined) await rename(this.pathOf(id, STATE), file);
      else await writeState(file, { version: 0, entries: [state] });
      return file;
    });
  }

  delete(id: string): Promise<unknown> {
    const remove = (extension: string): Promise<void> => rm(this.pathOf(id, extension), { force: true });
    return this.turnsOf(id).run(() => Promise.all([STATE, `${STATE}.draft`, DAMAGED].map(remove)));
  }

  private turnsOf(id: string): Turns {
    if (!this.turns.has(id)) this.turns.set(id, new Turns());
    return this.turns.get(id)!;
  }
}

function unlessMissing(error: unknown): undefined {
  if (isRecord(error) && (error.code === 'ENOENT' || error.code === 'ENOTDIR')) return undefined;
  throw error;
}
