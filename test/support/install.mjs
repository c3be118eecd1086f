// The pack as users get it: a fresh clone, a tarball, an install into an empty Node-RED folder.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { cache, root } from '#tools/project';

/** The environment of a user's shell: without what `npm test` and the test runner add to it. */
export const shellEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST_CONTEXT$|INIT_CWD$)/.test(name)),
);

const run = async (cwd, command, ...words) =>
  (await promisify(execFile)(command, words, { cwd, env: shellEnvironment })).stdout.trim();

/** An empty folder outside the checkout, removed when the process ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'headroom-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The working tree as a repository of its own, with nothing installed or built. */
export async function freshClone() {
  const folder = scratchFolder();
  cpSync(root, folder, {
    recursive: true,
    filter: (path) => !/^(\.git|\.demo|node_modules|dist)$/.test(relative(root, path)),
  });
  await run(folder, 'git', 'init', '--quiet');
  await run(folder, 'git', 'add', '--all');
  await run(
    folder,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.org',
    'commit',
    '--quiet',
    '--no-gpg-sign',
    '-m',
    'Copy',
  );
  return folder;
}

export async function packTarball() {
  const folder = scratchFolder();
  return join(folder, (await run(root, 'npm', 'pack', '--silent', '--pack-destination', folder)).split('\n').at(-1));
}

/** A new folder with these packages installed. */
export async function install(...packages) {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  await run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', ...packages);
  return folder;
}

/** Node-RED 5 on Node 22, as options for `startNodeRed`. It is kept in the cache, since several test files need it. */
export async function installNodeRed5() {
  const folder = join(cache, 'node-red-5');
  mkdirSync(folder, { recursive: true });
  await run(folder, 'npm', 'install', '--prefix', folder, '--prefer-offline', '--no-audit', 'node@22', 'node-red@5');
  const modules = join(folder, 'node_modules');
  return { execPath: join(modules, 'node/bin/node'), nodeRed: join(modules, 'node-red') };
}
