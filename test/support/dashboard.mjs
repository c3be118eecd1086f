// FlowFuse Dashboard, for the operator's page.
import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cache } from '#tools/project';
import { shellEnvironment } from './install.mjs';

const PACKAGE = '@flowfuse/node-red-dashboard';

/** Installs it into the cache, and gives its folder for `nodesDir`. The version is fixed, since the test reads its page. */
export async function installDashboard() {
  const folder = join(cache, 'dashboard');
  mkdirSync(folder, { recursive: true });
  const words = ['install', '--prefix', folder, '--prefer-offline', '--no-audit', `${PACKAGE}@1.31.0`];
  await promisify(execFile)('npm', words, { cwd: folder, env: shellEnvironment });
  return join(folder, 'node_modules', PACKAGE);
}
