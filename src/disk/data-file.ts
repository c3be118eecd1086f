/** The store's LMDB file, and the disk space and the memory that it takes. */
import { closeSync, existsSync, fstatSync, fsyncSync, openSync, rmSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { closeEnvironment, openEnvironment, type Environment } from './environment';

/**
 * LMDB needs free pages even to remove records. New records leave this much of the file unused, so that a queue can
 * be emptied on a full disk. It is 64 pages, and a transaction that removes thousands of neighbours needs about 10.
 */
const RESERVE_BYTES = 256 * 1024;
const GROWTH = Buffer.alloc(64 * 1024);
/** A file up to this size is kept and stays mapped. It is far above what a queue with a working consumer needs. */
const SMALL_FILE_BYTES = 64 * 2 ** 20;
/** LMDB never writes pages that one transaction both took and freed, so a whole file may end before its last page. */
const MAX_UNWRITTEN_BYTES = 32 * 2 ** 20;

const PAGE_BYTES = 4096;
/** LMDB gives whole pages to a record that is larger than about half of a page. */
const MAX_INLINE_BYTES = 2000;
/** The key, and LMDB's own header. */
const RECORD_OVERHEAD_BYTES = 24;

interface Stats {
  pageSize: number;
  treeBranchPageCount: number;
  treeLeafPageCount: number;
  overflowPages: number;
  lastPageNumber: number;
}

/** The space that a record of this length takes in the file. */
export function footprintOf(length: number): number {
  const bytes = length + RECORD_OVERHEAD_BYTES;
  return length <= MAX_INLINE_BYTES ? bytes : Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
}

export class DataFile {
  private environment!: Environment;
  private descriptor!: number;
  private fileBytes = 0;
  private usedBytes = 0;
  private touchedBytes = 0;

  constructor(private readonly path: string) {
    this.open();
  }

  get records(): Environment {
    return this.environment;
  }

  /** Somebody has deleted the file, so that what is written to it would be gone after a restart. */
  get isDeleted(): boolean {
    return fstatSync(this.descriptor).nlink === 0;
  }

  /** The changes are on the disk when this returns. If it throws, none of them is. */
  transaction(change: () => void): void {
    this.environment.transactionSync(() => {
      this.measure();
      change();
    });
  }

  /** Claims disk space for a new record of the running transaction. Throws if the disk has none. */
  allocate(length: number): void {
    // The pages that hold small records may be only half full.
    const bytes = footprintOf(length) * (length <= MAX_INLINE_BYTES ? 2 : 1);
    while (this.fileBytes < this.usedBytes + bytes + RESERVE_BYTES) {
      const { size } = fstatSync(this.descriptor);
      this.fileBytes = size + writeSync(this.descriptor, GROWTH, 0, GROWTH.length, size);
    }
    this.usedBytes += bytes;
    this.touchedBytes += bytes;
  }

  noteRead(bytes: number): void {
    this.touchedBytes += bytes;
  }

  /**
   * A large file never shrinks, and each page that was read counts as memory of the process while it is mapped. So a
   * large file is replaced when it `isEmpty`, and is otherwise mapped again from time to time.
   */
  releaseSpace(isEmpty: boolean): void {
    const { size } = fstatSync(this.descriptor);
    if (size <= SMALL_FILE_BYTES || (!isEmpty && this.touchedBytes < SMALL_FILE_BYTES)) return;
    this.close();
    if (isEmpty) rmSync(this.path);
    this.open();
  }

  close(): void {
    closeSync(this.descriptor);
    closeEnvironment(this.environment);
  }

  private open(): void {
    const isNew = !existsSync(this.path);
    this.environment = openEnvironment(this.path);
    this.descriptor = openSync(this.path, 'r+');
    this.touchedBytes = 0;
    if (isNew) syncFolder(dirname(this.path));

    // Reading a page beyond the end of the file would end the whole process.
    const { lastPageNumber, pageSize } = this.measure();
    if (this.fileBytes >= Math.max(this.usedBytes, lastPageNumber * pageSize - MAX_UNWRITTEN_BYTES)) return;
    this.close();
    throw new Error(`${this.path} is cut off`);
  }

  private measure(): Stats {
    const stats = this.environment.getStats() as Stats;
    this.usedBytes = stats.pageSize * (stats.treeBranchPageCount + stats.treeLeafPageCount + stats.overflowPages);
    this.fileBytes = fstatSync(this.descriptor).size;
    return stats;
  }
}

/** A new file outlives a power cut only when its folder is synced too. Windows needs no such step, and has none. */
function syncFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
