import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Polls until `check` gives something truthy, and returns it. `what` may be a function, to describe the last state. */
export async function until(check, what = String(check), seconds = 30) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Waited ${seconds} s for ${typeof what === 'function' ? what() : what}`);
    await sleep(10);
  }
}

/** Any free port, or the one asked for; rejects if that one is taken. */
export async function freePort(wanted = 0) {
  const server = createServer().listen(wanted, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
