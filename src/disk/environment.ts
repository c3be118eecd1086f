/** Opens an LMDB file. Only the store's thread imports this, so `lmdb` is loaded only where a flow needs the disk. */
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { open, type RootDatabase } from 'lmdb';

export type Environment = RootDatabase<Buffer, Buffer>;

/** Messages may hold secrets. */
const OWNER_ONLY = 0o600;
/** At least the size that LMDB gives a lock file. */
const LOCK_FILE_BYTES = 16_384;

export function openEnvironment(path: string): Environment {
  createLockFile(`${path}-lock`);
  const options = {
    path,
    noSubdir: true,
    encoding: 'binary',
    keyEncoding: 'binary',
    // A commit returns only when it is on the disk.
    overlappingSync: false,
    // A 32-bit process cannot map a large file whole. lmdb turns this on by itself for ia32, but not for arm.
    remapChunks: process.arch === 'arm' || process.arch === 'ia32',
    permissionsMode: OWNER_ONLY,
  } as const;
  return open<Buffer, Buffer>(options);
}

/** It is closed when this returns, since `close` only waits for asynchronous reads and writes, and the store makes none. */
export function closeEnvironment(environment: Environment): void {
  void environment.close();
}

/** LMDB would map a file that has no disk space yet, and on a full disk the first use of it ends the whole process. */
function createLockFile(path: string): void {
  if (existsSync(path)) return;
  try {
    writeFileSync(path, Buffer.alloc(LOCK_FILE_BYTES), { flag: 'wx', mode: OWNER_ONLY });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') rmSync(path, { force: true });
    throw error;
  }
}
