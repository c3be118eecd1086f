import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Runs a program in a process group that ends when its input closes, and so also when this process is killed. */
export function tethered(command, args, env, cwd = env.HOME) {
  const script = 'exec 3<&0; (read _ <&3; kill -9 0) & "$@"; kill -9 0';
  return spawn('sh', ['-c', script, 'sh', command, ...args], { env, cwd, detached: true });
}

export async function end(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.stdin.end();
  await once(child, 'close');
}
