import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { cache } from '../project.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = "The proxy's tests on Node 20, 22 and the newest release. Needs the npm registry.";

function installNode(version) {
  const folder = join(cache, `node-${version}`);
  mkdirSync(folder, { recursive: true });
  execFileSync('npm', ['install', '--prefix', folder, '--no-audit', '--no-fund', `node@${version}`], {
    stdio: 'inherit',
  });
  return join(folder, 'node_modules/node/bin/node');
}

export function run() {
  for (const version of ['20', '22', 'latest']) {
    const node = installNode(version);
    console.log(`Node ${execFileSync(node, ['--version'], { encoding: 'utf8' })}`);
    runTests(testsIn('proxy'), { node, concurrency: 2 });
  }
}
