/**
 * A node's state in a file of JSON lines. The first line is the state without its `entries`. Each entry has its own line,
 * so a large state can be read and written in small steps. The last line is the count of entries, which shows whether
 * the file was cut off.
 */
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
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
/** No node writes nearly as many entries, or as many characters in one line. A file that has more is damaged. */
const MAX_ENTRIES = 10_000_000;
const MAX_LINE_LENGTH = 64 * 1024 * 1024;
/** The bytes at the end of a file that are enough to hold its last line. */
const END_BYTES = 32;

const CUT_OFF = 'the file is cut off';

/** The file holds the old state or the new one whole, whenever the power fails. */
export async function writeState(file: string, state: State): Promise<void> {
  const draft = `${file}.draft`;
  await pipeline(chunksOf(state), createWriteStream(draft, { flush: true, mode: 0o600 }));
  await rename(draft, file);
}

/** A damaged file of any size is refused before it can fill the memory. */
export async function readState(file: string): Promise<Record<string, unknown>> {
  const count = await readCount(file);
  const lines: unknown[] = [];
  for await (const line of inSlices(linesOf(file))) {
    if (lines.push(JSON.parse(line)) > count + 2) throw new SyntaxError('the file has more entries than it states');
  }
  const [head, entries] = [lines[0], lines.slice(1, -1)];
  if (!isRecord(head) || count !== entries.length) throw new SyntaxError(CUT_OFF);
  return head.entries ? { ...head, entries } : head;
}

/** The count of entries, from the last line. */
async function readCount(file: string): Promise<number> {
  const { size } = await stat(file);
  const end = await text(createReadStream(file, { start: Math.max(0, size - END_BYTES) }));
  const count = Number(/\n(\d+)\s*$/.exec(end)?.[1] ?? Infinity);
  if (count > MAX_ENTRIES) throw new SyntaxError(CUT_OFF);
  return count;
}

async function* linesOf(file: string): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of createReadStream(file, 'utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    if (lines[0].length > MAX_LINE_LENGTH) throw new SyntaxError('a line of the file is too long');
    unfinished = lines.pop()!;
    yield* lines;
  }
  if (unfinished) yield unfinished;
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
