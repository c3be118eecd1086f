import { StringDecoder } from 'node:string_decoder';
import type { DockerApi } from './docker-api';
import type { InstanceOutput } from './instance-output';

/** Before each piece of a log: a byte for its stream, three of padding, and four for its length. */
const HEADER_BYTES = 8;
const STDERR = 2;

/**
 * Follows a container's log, from `tail` lines back until it stops. Resolves with the line that best explains a
 * failure.
 */
export async function followLog(
  api: DockerApi,
  id: string,
  tail: number | 'all',
  output: InstanceOutput,
): Promise<string | undefined> {
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  let pending = Buffer.alloc(0);
  try {
    const query = { follow: true, stdout: true, stderr: true, tail };
    for await (const chunk of await api.stream(`/containers/${id}/logs`, query)) {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= HEADER_BYTES && pending.length >= HEADER_BYTES + pending.readUInt32BE(4)) {
        const end = HEADER_BYTES + pending.readUInt32BE(4);
        const stream = pending[0] === STDERR ? 'stderr' : 'stdout';
        output.write(stream, decoders[stream].write(pending.subarray(HEADER_BYTES, end)));
        pending = pending.subarray(end);
      }
    }
  } catch {
    // Some logging drivers cannot be read. A daemon that has gone shows in the next listing.
  }
  return output.end();
}
