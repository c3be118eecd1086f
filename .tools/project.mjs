// What the commands of a checkout share. It needs nothing but Node, since it runs before anything is installed.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Where servers that are not the machine's own are installed, once for every checkout. */
export const cache = join(tmpdir(), 'headroom-cache');

const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs the dependencies if they are missing or older than the lock file, and builds. */
export function prepare() {
  const options = { cwd: root, stdio: ['ignore', 'inherit', 'inherit'] };
  if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
    console.log('Installing dependencies…');
    execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts'], {
      ...options,
      shell: process.platform === 'win32',
    });
  }
  execFileSync(process.execPath, ['.tools/build.mjs'], options);
}
