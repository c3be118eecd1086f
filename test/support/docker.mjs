// A private Docker daemon with no networking of its own, and an image made of busybox.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from 'undici';
import { findProgram } from '#tools/find-program';
import { end, tethered } from './tether.mjs';
import { until } from './wait.mjs';

export const IMAGE = 'headroom-test:latest';

/** Why it cannot run here, if it cannot. */
export const noDocker =
  (process.getuid() !== 0 && 'a private Docker daemon needs root') ||
  (!(findProgram('dockerd') && findProgram('busybox')) && 'install docker.io and busybox-static to run this');

export async function startDocker() {
  const folder = mkdtempSync(join(tmpdir(), 'hd-'));
  const socket = join(folder, 'docker.sock');
  writeFileSync(join(folder, 'daemon.json'), '{}');
  const flags = `--config-file=${folder}/daemon.json --data-root=${folder}/data --exec-root=${folder}/exec --pidfile=${folder}/pid
    -H unix://${socket} --bridge=none --iptables=false --ip-forward=false --ip-masq=false --storage-driver=vfs`;
  const daemon = tethered(findProgram('dockerd'), flags.split(/\s+/), {
    PATH: `${process.env.PATH}:/usr/sbin`,
    HOME: folder,
  });
  let log = '';
  for (const stream of [daemon.stdout, daemon.stderr]) stream.on('data', (text) => (log += text));
  const client = new Client('http://docker', { socketPath: socket });
  const call = async (method, path, body) => (await client.request({ method, path, body })).body.text();
  const stop = async () => {
    await client.destroy();
    if (daemon.signalCode === null) process.kill(Number(readFileSync(join(folder, 'pid'), 'utf8')), 'SIGTERM');
    await until(() => daemon.signalCode, 'Docker to stop', 60).finally(() => end(daemon));
    // The daemon leaves its network namespace mounted.
    execFileSync('sh', ['-c', 'umount "$1"/exec/netns/default 2>/dev/null; true', 'sh', folder]);
    rmSync(folder, { recursive: true, force: true });
  };
  await until(
    () => call('GET', '/_ping').catch(() => false),
    () => `Docker to start:\n${log}`,
    90,
  );

  const bin = join(folder, 'image/bin');
  mkdirSync(bin, { recursive: true });
  copyFileSync(findProgram('busybox'), join(bin, 'busybox'));
  for (const name of ['sh', 'httpd', 'sleep']) symlinkSync('busybox', join(bin, name));
  const tar = execFileSync('tar', ['-C', join(folder, 'image'), '-c', '.'], { maxBuffer: 1e8 });
  await call('POST', `/images/create?fromSrc=-&repo=${IMAGE}`, tar);
  return { socket, call, stop };
}
