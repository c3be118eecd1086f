import { execFileSync } from 'node:child_process';
import { root } from '../project.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The Docker provider, on a daemon of its own. Needs root.';

export function run() {
  execFileSync('.ci/install-docker', { cwd: root, stdio: 'inherit' });
  runTests(testsIn('docker'));
}
