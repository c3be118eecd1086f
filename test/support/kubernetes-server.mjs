// A real Kubernetes API server on loopback, with its Deployment and ReplicaSet controllers and no kubelet.
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { scratchFolder } from './install.mjs';
import { end, tethered } from './tether.mjs';
import { freePort, sleep } from './wait.mjs';

const PATCH = 'application/merge-patch+json';

/** `installed` is the folder that `.ci/install-kubernetes` has filled. The tokens are `admin` and `headroom`. */
export async function startApiServer(installed) {
  const home = scratchFolder();
  const [url, etcd, peers] = [
    `https://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    await freePort(),
  ];
  const usr = join(installed, 'debian/usr');
  const x86 = join(usr, 'x86_64-linux-gnu');
  const emulator =
    process.arch === 'x64' ? [] : [join(usr, 'bin/qemu-x86_64'), '-L', x86, '-E', `LD_LIBRARY_PATH=${x86}/lib`];

  const children = [];
  let log = '';
  const launch = ([program, ...args], flags) => {
    const env = { PATH: process.env.PATH, HOME: home, ETCD_UNSUPPORTED_ARCH: 'arm64' };
    const child = tethered(program, [...args, ...flags.trim().split(/\s+/)], env);
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log = (log + text).slice(-6000)));
    children.push(child);
  };

  const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
  /** As the administrator. */
  async function call(method, path, body) {
    const headers = { authorization: 'Bearer admin', 'content-type': method === 'PATCH' ? PATCH : 'application/json' };
    const response = await request(url + path, { method, headers, dispatcher, body: body && JSON.stringify(body) });
    const text = await response.body.text();
    if (response.statusCode >= 400)
      throw Object.assign(new Error(`${method} ${path}: ${text}`), { code: response.statusCode });
    return text.startsWith('{') ? JSON.parse(text) : text;
  }

  /** Writes a kubeconfig, and returns its path. */
  function kubeconfig(name, token) {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'default' } }],
      clusters: [{ name: 'test', cluster: { server: url, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'test', user: { token } }],
    };
    writeFileSync(join(home, name), JSON.stringify(config));
    return join(home, name);
  }

  async function stop() {
    await dispatcher.destroy();
    await Promise.all(children.map(end));
  }

  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(join(home, 'key.pem'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(
    join(home, 'tokens.csv'),
    'admin,admin,1,system:masters\nheadroom,system:serviceaccount:default:headroom,2\n',
  );
  launch(
    [join(usr, 'bin/etcd')],
    `--data-dir etcd --unsafe-no-fsync --log-level error --listen-client-urls ${etcd} --advertise-client-urls ${etcd}
    --listen-peer-urls http://127.0.0.1:${peers}`,
  );
  launch(
    [...emulator, join(installed, 'server/bin/kube-apiserver')],
    `--etcd-servers ${etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port ${new URL(url).port}
    --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC
    --service-account-key-file key.pem --service-account-signing-key-file key.pem --service-account-issuer https://127.0.0.1
    --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount --enable-priority-and-fairness=false`,
  );

  const deadline = performance.now() + 600_000;
  while (!(await call('GET', '/readyz').catch(() => false))) {
    if (performance.now() > deadline || children.some((child) => child.signalCode ?? child.exitCode !== null)) {
      await stop();
      throw new Error(`Kubernetes did not start:\n${log}`);
    }
    await sleep(1000);
  }
  launch(
    [...emulator, join(installed, 'server/bin/kube-controller-manager')],
    `--kubeconfig ${kubeconfig('admin.json', 'admin')} --leader-elect=false --secure-port 0 --controllers deployment,replicaset`,
  );
  return { call, kubeconfig, stop };
}
