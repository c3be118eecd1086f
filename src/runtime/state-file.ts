/**
 * A node's state in a file of JSON lines: the state without its `entries`, then a line for each entry, then the count of
 * entries, by which a file that was cut off is known. Large state is so never one long computation.
 */
import { createReadStream, createWriteStream } from 'node:fs';
import { rename } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { isRecord } from '../values';
import { inSlices } from './slices';

/** Plain JSON data. Whatever can grow large belongs in `entries`, which a generator may produce one by one. */
export interface State {
  version: number;
  entries?: Iterable<unknown> | AsyncIterable<unknown>;
}

/** Characters gathered for one write. */
const CHUNK_LENGTH = 256 * 1024;

/** The file holds the old state or the new one whole, whenever the power fails. */
export async function writeState(file: string, state: State): Promise<void> {
  const draft = `${file}.draft`;
  await pipeline(chunksOf(state), createWriteStream(draft, { flush: true, mode: 0o600 }));
  await rename(draft, file);
}

export async function readState(file: string): Promise<Record<string, unknown>> {
  const input = createReadStream(file);
  const lines: unknown[] = [];
  try {
    for await (const line of inSlices(createInterface({ input }))) lines.push(JSON.parse(line));
  } finally {
    input.destroy();
  }
  const [head, entries, count] = [lines[0], lines.slice(1, -1), lines.at(-1)];
  if (!isRecord(head) || count !== entries.length) throw new SyntaxError('the file is cut off');
  return head.entries ? { ...head, entries } : head;
}

async function* chunksOf({ entries, ...head }: State): AsyncGenerator<string> {
  let chunk = `${JSON.stringify({ ...head, entries: entries && [] })}\n`;
  let count = 0;
  for await (const entry of inSlices(entries ?? [])) {
    chunk += `${JSON.stringify(entry)}\n`;
    count++;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  yield `${chunk}${count}\n`;
}
