// The programs round the proxy's benchmarks: nginx as two back ends, and wrk as the clients.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { requirePrograms } from '../../.tools/programs.mjs';
import { findProgram } from '#tools/find-program';
import { freePort, sleep, until } from './wait.mjs';

requirePrograms(['wrk', 'nginx', 'haproxy']);

const folder = mkdtempSync(join(tmpdir(), 'headroom-bench-'));
const children = [];
let nginx;
process.on('exit', () => {
  for (const child of children) child.kill();
  rmSync(folder, { recursive: true });
});

export function write(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

export const answers = (url) => until(() => fetch(url, { method: 'HEAD' }).catch(() => false), `an answer from ${url}`);

/** Starts a server that ends with this process. */
export async function serve(program, args, port) {
  const child = spawn(program, args, { stdio: 'inherit' });
  children.push(child);
  child.unref();
  const url = `http://127.0.0.1:${port}`;
  await answers(url);
  return { url, pid: child.pid };
}

/** Two URLs, each with 100 bytes at / and 1 MB at /large. */
export async function startBackends() {
  const ports = [await freePort(), await freePort()];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${folder};`);
  const settings = `
    daemon off; master_process off; pid ${folder}/nginx.pid;
    events { worker_connections 8192; }
    http {
      access_log off; keepalive_requests 1000000000; sendfile on; client_max_body_size 0; ${temporary.join(' ')}
      server {
        ${ports.map((port) => `listen 127.0.0.1:${port} backlog=4096;`).join(' ')}
        location / { return 200 "${'x'.repeat(100)}"; }
        location /large { alias ${write('large', Buffer.alloc(1e6, 'x'))}; }
      }
    }`;
  nginx = await serve(findProgram('nginx'), ['-e', 'stderr', '-c', write('nginx.conf', settings)], ports[0]);
  return ports.map((port) => `http://127.0.0.1:${port}`);
}

/** Linux counts a process's CPU time, for all its threads, in hundredths of a second. */
function cpuSeconds(pid) {
  if (process.platform !== 'linux') return NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

export async function wrk({ url, pid }, { path = '/', connections = 64, seconds, script }) {
  const args = ['-t1', `-c${connections}`, `-d${seconds}`, '--timeout', '10', ...(script ? ['-s', script] : [])];
  const before = cpuSeconds(pid);
  const { stdout } = await promisify(execFile)(findProgram('wrk'), [...args, url + path]);
  const requests = Number(/(\d+) requests in/.exec(stdout)[1]);
  const failures = stdout.match(/(?<=(?:connect|read|write|timeout|3xx responses:) )\d+/g) ?? [];
  return {
    requests,
    rate: Number(/Requests\/sec:\s+(\S+)/.exec(stdout)[1]),
    perCpuSecond: requests / (cpuSeconds(pid) - before),
    failed: failures.reduce((sum, count) => sum + Number(count), 0),
  };
}

/**
 * As `wrk`, after one more second in which the back ends stand still. A busy Node server accepts connections slowly, and
 * would be measured with only some of them.
 */
export async function wrkOnceConnected(server, { seconds, ...load }) {
  process.kill(nginx.pid, 'SIGSTOP');
  const resumed = sleep(1000).then(() => process.kill(nginx.pid, 'SIGCONT'));
  const [result] = await Promise.all([wrk(server, { seconds: seconds + 1, ...load }), resumed]);
  return { ...result, rate: (result.rate * (seconds + 1)) / seconds };
}

/** As `wrk`, with the server alone on one core, and wrk and nginx on the others. This needs Linux and two cores. */
export async function wrkOnOwnCore(server, load) {
  const last = cpus().length - 1;
  const pin = (cores, ...pids) => pids.forEach((pid) => execFileSync('taskset', ['-apc', cores, String(pid)]));
  if (process.platform !== 'linux' || !last) return { rate: NaN, perCpuSecond: NaN };
  pin('0', server.pid);
  pin(`1-${last}`, nginx.pid, process.pid);
  return wrk(server, load).finally(() => pin(`0-${last}`, server.pid, nginx.pid, process.pid));
}
