// A private Docker daemon, and an image made of busybox whose entry point runs no command.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from 'undici';
import { findProgram } from '#tools/find-program';
import { end, tethered } from './tether.mjs';
import { until } from './wait.mjs';

export const IMAGE = 'headroom-test:latest';

export async function startDocker() {
  if (Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error(
      'Run this with: npm run suite -- docker. The daemon makes a bridge, and needs a network of its own',
    );
  }
  const folder = mkdtempSync(join(tmpdir(), 'hd-'));
  const socket = join(folder, 'docker.sock');
  writeFileSync(join(folder, 'daemon.json'), '{}');
  const flags = `--config-file=${folder}/daemon.json --data-root=${folder}/data --exec-root=${folder}/exec --pidfile=${folder}/pid
    -H unix://${socket} --iptables=false --ip-forward=false --ip-masq=false --storage-driver=vfs`;
  const daemon = tethered(findProgram('dockerd'), flags.split(/\s+/), {
    PATH: `${process.env.PATH}:/usr/sbin`,
    HOME: folder,
  });
  let log = '';
  for (const stream of [daemon.stdout, daemon.stderr]) stream.on('data', (text) => (log += text));
  const client = new Client('http://docker', { socketPath: socket });
  const call = async (method, path, body) =>
    (
      await client.request({
        method,
        path,
        body,
        headers: typeof body === 'string' ? { 'content-type': 'application/json' } : {},
      })
    ).body.text();
  const stop = async () => {
    await client.destroy();
    if (daemon.signalCode === null) process.kill(Number(readFileSync(join(folder, 'pid'), 'utf8')), 'SIGTERM');
    await until(() => daemon.signalCode, 'Docker to stop', 60).finally(() => end(daemon));
    // The daemon leaves its network namespace mounted.
    execFileSync('sh', ['-c', 'umount "$1"/exec/netns/default 2>/dev/null; true', 'sh', folder]);
    rmSync(folder, { recursive: true, force: true });
  };
  await until(
    () => {
      if (daemon.signalCode) throw new Error(`Docker did not start:\n${log}`);
      return call('GET', '/_ping').catch(() => false);
    },
    () => `Docker to start:\n${log}`,
    90,
  );

  const bin = join(folder, 'image/bin');
  mkdirSync(bin, { recursive: true });
  copyFileSync(findProgram('busybox'), join(bin, 'busybox'));
  for (const name of ['sh', 'httpd', 'sleep', 'false']) symlinkSync('busybox', join(bin, name));
  const tar = execFileSync('tar', ['-C', join(folder, 'image'), '-c', '.'], { maxBuffer: 1e8 });
  await call(
    'POST',
    `/images/create?fromSrc=-&repo=${IMAGE}&changes=${encodeURIComponent('ENTRYPOINT ["/bin/false"]')}`,
    tar,
  );
  return { socket, call, stop };
}
