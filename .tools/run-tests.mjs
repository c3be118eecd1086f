import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve, sep } from 'node:path';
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

/** Runs test files, and returns those that failed. `node` is the program that runs them. */
export function runOnce(files, { concurrency = 1, env, node = process.execPath } = {}) {
  if (!files.length) throw new Error('There is no test file to run');
  const folder = mkdtempSync(join(tmpdir(), 'headroom-report-'));
  const report = join(folder, 'failed');
  const flags = [
    '--test',
    `--test-concurrency=${concurrency}`,
    ...['--test-reporter=spec', '--test-reporter-destination=stdout'],
    ...['--test-reporter=./.tools/failed-files.mjs', `--test-reporter-destination=${report}`],
  ];
  writeFileSync(report, '');
  const { status } = spawnSync(node, [...flags, ...files], {
    cwd: root,
    stdio: 'inherit',
    env: { ...process.env, ...env },
  });
  const named = readFileSync(report, 'utf8').split('\n').filter(Boolean);
  rmSync(folder, { recursive: true });
  if (status === 0) return [];

  // A failure that is not in one of these files, such as one in shared test code, may belong to any of them.
  const failed = files.filter((file) => named.includes(resolve(root, file)));
  return failed.length && failed.length === new Set(named).size ? failed : files;
}

/**
 * Runs a suite's files, and makes this process fail if they do. Suites kill real servers and wait on real time, so a file
 * that fails is run once more, alone, and named as unsteady if it then passes.
 */
export function runTests(files, options = {}) {
  const failed = runOnce(files, options);
  if (!failed.length) return;
  console.log(`\n━━ Failed, and run once more: ${failed.join(', ')}\n`);
  if (runOnce(failed, { ...options, concurrency: 1 }).length) process.exitCode = 1;
  else console.log(`\n━━ UNSTEADY, passed only the second time: ${failed.join(', ')}\n`);
}
