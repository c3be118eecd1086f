/** The store's thread. All use of LMDB is here, since even a read of its memory map may have to wait for the disk. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { crash, serve, transferring } from '../runtime/serve';
import { Catalogue } from './catalogue';
import { DataFile } from './data-file';
import { adviceFor } from './errors';
import { lockFolder } from './folder-lock';
import { positionOf, rangeAfter } from './keys';
import { BATCH_BUFFER_BYTES, DATA_FILE, FOLDER_IN_USE } from './protocol';
import type { Batch, BatchResult, ListName, Page, Range, StoreService } from './protocol';
import { Transaction } from './transaction';

class Service implements StoreService {
  private unlock: (() => void) | undefined;
  private file!: DataFile;
  private catalogue!: Catalogue;
  private readonly scratch = Buffer.allocUnsafeSlow(BATCH_BUFFER_BYTES);

  open(folder: string): ReturnType<StoreService['open']> {
    try {
      mkdirSync(folder, { recursive: true });
      this.unlock ??= lockFolder(folder);
      if (this.unlock) {
        this.file ??= new DataFile(join(folder, DATA_FILE));
        this.catalogue = new Catalogue(this.file.records);
      }
    } catch (error) {
      throw new Error(adviceFor(error));
    }
    if (!this.unlock) throw new Error(`${FOLDER_IN_USE}: another Node-RED uses ${folder}`);
    const { time, all } = this.catalogue;
    return { time, lists: new Map(all.map(({ name, count, bytes }) => [name, { count, bytes }])) };
  }

  commit(shared: Batch): BatchResult | Promise<never> {
    if (this.file.isDeleted) return crash(new Error(`${DATA_FILE} was deleted, with the messages in it`));
    const batch = { ...shared, bytes: this.copyOf(shared.bytes) };
    let result: BatchResult;
    try {
      result = this.run(batch);
    } catch (error) {
      // Removals make room, so they must not fail together with the new records.
      result = this.run(batch, (error as Error).message);
    }
    try {
      this.file.releaseSpace(this.catalogue.size === 0);
    } catch (error) {
      // The commit is answered first.
      setImmediate(() => void crash(error));
    }
    return result;
  }

  read(name: ListName, { after, until, maxCount, maxBytes }: Range): Page {
    const list = this.catalogue.find(name);
    const positions: number[] = [];
    const records: Buffer[] = [];
    let [size, next] = [0, Infinity];
    for (const { key, value } of list ? this.file.records.getRange(rangeAfter(list.id, after)) : []) {
      const position = positionOf(key);
      if (position > until || positions.length >= maxCount || size >= maxBytes) {
        next = position;
        break;
      }
      positions.push(position);
      records.push(value);
      size += value.length;
    }
    const bytes = Buffer.allocUnsafeSlow(size);
    records.reduce((offset, record) => offset + record.copy(bytes, offset), 0);
    this.file.noteRead(size);
    return transferring({ positions, lengths: records.map(({ length }) => length), bytes, next }, [bytes.buffer]);
  }

  countAfter(name: ListName, position: number): { count: number; next: number } {
    const list = this.catalogue.find(name);
    if (!list) return { count: 0, next: Infinity };
    const { records } = this.file;
    const [first] = records.getKeys({ ...rangeAfter(list.id, position), limit: 1 });
    return { count: records.getKeysCount(rangeAfter(list.id, position)), next: first ? positionOf(first) : Infinity };
  }

  close(): void {
    this.file?.close();
    this.unlock?.();
  }

  /** `lmdb` cannot store from shared memory: it would write other bytes, and report no error. */
  private copyOf(bytes: Uint8Array): Uint8Array {
    const copy = bytes.length <= this.scratch.length ? this.scratch : Buffer.allocUnsafeSlow(bytes.length);
    copy.set(bytes);
    return copy;
  }

  private run(batch: Batch, refusal?: string): BatchResult {
    try {
      return new Transaction(this.file, this.catalogue, batch).run(refusal);
    } catch (error) {
      this.catalogue = new Catalogue(this.file.records);
      throw new Error(adviceFor(error));
    }
  }
}

serve(() => new Service());
