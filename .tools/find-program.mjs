import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Debian's rabbitmq-server on PATH is a wrapper that runs the system's broker, so the real script comes first. */
const FOLDERS = ['/usr/lib/rabbitmq/bin', ...process.env.PATH.split(delimiter), '/usr/sbin'];

const ALIASES = { chromium: ['chromium-browser', 'google-chrome'] };

/** The path of a program, or undefined. A variable such as CHROMIUM or RABBITMQ_SERVER names it outright. */
export function findProgram(name) {
  const paths = [name, ...(ALIASES[name] ?? [])].flatMap((file) => FOLDERS.map((folder) => join(folder, file)));
  return process.env[name.toUpperCase().replaceAll('-', '_')] ?? paths.find((path) => existsSync(path));
}
