/** Which process has a TCP connection. Only Linux tells this, and elsewhere nothing is found. */
import { readdir, readFile, readlink } from 'node:fs/promises';

/** Gives, for each of these local ports, the one of these processes that has a connection from it. */
export async function pidsByLocalPort(ports: number[], pids: number[]): Promise<Map<number, number>> {
  const portBySocket = await socketsOf(ports);
  const found = new Map<number, number>();
  for (const pid of portBySocket.size ? pids : []) {
    // A process can end, or close a file, at any moment.
    const files = await readdir(`/proc/${pid}/fd`).catch(() => []);
    const targets = await Promise.all(files.map((file) => readlink(`/proc/${pid}/fd/${file}`).catch(() => '')));
    for (const target of targets) {
      const port = portBySocket.get(target);
      if (port !== undefined) found.set(port, pid);
    }
  }
  return found;
}

/** By the name under which a process's open files show a socket, its local port. */
async function socketsOf(ports: number[]): Promise<Map<string, number>> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => readFile(`/proc/net/${name}`, 'latin1').catch(() => '')),
  );
  const endings = ports.map((port) => `:${port.toString(16).toUpperCase().padStart(4, '0')}`);
  const portBySocket = new Map<string, number>();
  for (const line of tables.join('').split('\n')) {
    const [, localAddress = '', , , , , , , , inode] = line.trim().split(/ +/, 10);
    const index = endings.indexOf(localAddress.slice(-5));
    if (index >= 0) portBySocket.set(`socket:[${inode}]`, ports[index]);
  }
  return portBySocket;
}
