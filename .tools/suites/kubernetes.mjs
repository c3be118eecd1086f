import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { requirePrograms } from '../programs.mjs';
import { cache, root } from '../project.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary =
  'The Kubernetes provider, on a real API server and its controllers. Needs micromamba and Debian.';

export function run() {
  requirePrograms(['rabbitmq-server']);
  const folder = join(cache, 'kubernetes');
  execFileSync('.ci/install-kubernetes', [folder], { cwd: root, stdio: 'inherit' });
  runTests(testsIn('kubernetes'), { env: { KUBERNETES_FOLDER: folder } });
}
