import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join, sep } from 'node:path';
import { root } from './project.mjs';

/** The test files under these folders of `test/`. */
export function testsIn(...folders) {
  return folders
    .flatMap((folder) =>
      readdirSync(join(root, 'test', folder), { recursive: true }).map((file) => join('test', folder, file)),
    )
    .filter((file) => file.endsWith('.test.mjs'))
    .sort();
}

/** A test that has to wait for minutes lies in a folder named `slow`. */
export const isSlow = (file) => file.split(sep).includes('slow');

/**
 * Runs test files once. If a test fails, this process ends, so the failure is the last thing in the output.
 * `node` is the program that runs the files.
 */
export function runTests(files, { concurrency = 1, env, node = process.execPath } = {}) {
  if (!files.length) throw new Error('There is no test file to run');
  const flags = ['--test', `--test-concurrency=${concurrency}`, '--test-reporter=spec'];
  const options = { cwd: root, stdio: 'inherit', env: { ...process.env, ...env } };
  if (spawnSync(node, [...flags, ...files], options).status !== 0) process.exit(1);
}
