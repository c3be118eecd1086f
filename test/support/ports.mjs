import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { freePort as requireFree } from '#tools/free-port';

/** The system gives out the ports from 32,768 upwards by itself, so it never takes one of these. */
const [MIN_PORT, MAX_PORT] = [10_000, 30_000];

/**
 * A TCP port that stays free for this test file, however long it waits before it listens there. The file holds the UDP
 * port of the same number until it ends, so files that run side by side never get the same port.
 */
export async function freePort() {
  const port = randomInt(MIN_PORT, MAX_PORT);
  const reservation = createSocket('udp4').bind(port, '127.0.0.1').unref();
  try {
    await once(reservation, 'listening');
    return await requireFree(port);
  } catch (error) {
    reservation.close();
    if (error.code !== 'EADDRINUSE') throw error;
    return freePort();
  }
}
