import { once } from 'node:events';
import { createServer } from 'node:net';

/** Any free port, or the one asked for; rejects if that one is taken. */
export async function freePort(wanted = 0) {
  const server = createServer().listen(wanted, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
