// The RabbitMQ 4 releases that the tests run on, beside the machine's own RabbitMQ.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { cache, root } from './project.mjs';

/** The Debian suite that carries each release. */
const SUITES = { '4.0': 'trixie', 4.3: 'sid' };

/** Installs a release, and returns the environment in which `startRabbit` runs it. Needs root. */
export function installRabbit(version) {
  const folder = join(cache, `rabbitmq-${SUITES[version]}`);
  execFileSync('.ci/install-rabbitmq', [SUITES[version], folder], { cwd: root, stdio: 'inherit' });
  return { RABBITMQ_ROOT: folder };
}
