import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { cache, root } from '../project.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The AWS provider, on moto. Needs micromamba.';

export function run() {
  const moto = join(cache, 'moto');
  execFileSync('.ci/install-moto', [moto], { cwd: root, stdio: 'inherit' });
  runTests(testsIn('aws'), { env: { MOTO_SERVER: join(moto, 'bin/moto_server') } });
}
