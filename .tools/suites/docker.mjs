import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../project.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The Docker provider, on a daemon and a network of its own. Needs root.';

export function run() {
  execFileSync('.ci/install-docker', { cwd: root, stdio: 'inherit' });
  runTests(testsIn('docker'), { node: join(root, '.ci/node-in-own-network'), env: { NODE: process.execPath } });
}
