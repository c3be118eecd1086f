/**
 * Reads large responses in large blocks, and uses the blocks again. Node allocates 64 kB for each read, and for a
 * response of 1 MB that and the collection of it cost as much as all the rest.
 */
import type { Socket } from 'node:net';
import type { Endpoint } from '../../runtime/endpoint';

/** Every connection starts by reading into this one buffer, and copies out what has come. */
const SHARED_BUFFER = Buffer.allocUnsafeSlow(64 * 1024);
/** A read of this size shows a large response, whose next read is given a block. */
const LARGE_READ_BYTES = 16 * 1024;
const BLOCK_BYTES = 512 * 1024;
/** How many connections read in blocks at a time, and how many blocks are kept spare. It bounds the memory. */
const MAX_BLOCKS = 32;

const spareBlocks: Buffer[] = [];
const blockReaders = new Set<Socket>();
/** By their memory, the blocks whose bytes are on their way to a client. */
const lent = new WeakMap<ArrayBufferLike, { block: Buffer; bytes: number }>();

/**
 * A socket like any other. Each chunk that is read from it should be written with `onWritten`. `inspect` sees a chunk
 * before the socket's reader does.
 */
export function connectForLargeReads(endpoint: Endpoint, inspect: (chunk: Buffer) => void): Socket {
  let next: Buffer = SHARED_BUFFER;

  const callback = (bytes: number): boolean => {
    const block = next === SHARED_BUFFER ? undefined : next;
    // TLS gives one record at a time, which would fill no block.
    const isLarge = bytes >= LARGE_READ_BYTES && !endpoint.secure;
    let chunk = next.subarray(0, bytes);
    if (block && isLarge) {
      lent.set(block.buffer, { block, bytes });
    } else {
      chunk = Buffer.from(chunk);
      if (block) keepSpare(block);
    }

    if (block) blockReaders.delete(socket);
    const readsBlock = isLarge && blockReaders.size < MAX_BLOCKS;
    if (readsBlock) blockReaders.add(socket);
    next = readsBlock ? (spareBlocks.pop() ?? Buffer.allocUnsafeSlow(BLOCK_BYTES)) : SHARED_BUFFER;
    inspect(chunk);
    return socket.push(chunk);
  };

  const socket: Socket = endpoint.connect({ onread: { buffer: () => next, callback } });
  return socket.on('close', () => blockReaders.delete(socket));
}

/**
 * The callback for the write of a chunk, if it needs one. Writes complete in order, so once the last bytes of a block are
 * written nothing refers to it. A block that never gets here is left to the garbage collector.
 */
export function onWritten(chunk: Buffer): ((error?: Error | null) => void) | undefined {
  const loan = lent.get(chunk.buffer);
  if (loan?.bytes !== chunk.byteOffset + chunk.length) return undefined;
  lent.delete(chunk.buffer);
  return (error) => void (error || keepSpare(loan.block));
}

function keepSpare(block: Buffer): void {
  if (spareBlocks.length < MAX_BLOCKS) spareBlocks.push(block);
}
