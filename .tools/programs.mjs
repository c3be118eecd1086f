// The programs that tests and benchmarks need beside Node.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { findProgram } from './find-program.mjs';

/** Debian's packages, where they are not named like their program. */
const PACKAGES = { Rscript: 'r-cran-forecast', nginx: 'nginx-light' };

/** On Debian and Ubuntu installs those that are missing, saying so first. Elsewhere names them and exits. */
export function requirePrograms(programs) {
  const missing = programs.filter((name) => !findProgram(name)).map((name) => PACKAGES[name] ?? name);
  if (!missing.length) return;
  if (!existsSync('/etc/debian_version')) {
    console.error(
      `Missing: ${missing.join(', ')}. Install with your package manager, put on PATH, and run this again.`,
    );
    process.exit(1);
  }
  console.log(`Installing with apt-get, which needs root: ${missing.join(', ')}`);
  const [command, ...prefix] = [
    ...(process.getuid() === 0 ? [] : ['sudo']),
    'env',
    'DEBIAN_FRONTEND=noninteractive',
    'apt-get',
  ];
  execFileSync(command, [...prefix, 'update', '-qq'], { stdio: 'inherit' });
  execFileSync(command, [...prefix, 'install', '-y', '-qq', '--no-install-recommends', ...missing], {
    stdio: 'inherit',
  });
}
