/**
 * A node's state in a file of JSON lines. The first line is the state without its `entries`. Each entry has its own line,
 * so a large state can be read and written in small steps. The last line is the count of entries, which shows whether
 * the file was cut off.
 */
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Turns } from '../turns';
import { isRecord } from '../values';
import { inSlices } from './slices';

/** Plain JSON data. Whatever can grow large belongs in `entries`, which a generator may produce one by one. */
export interface State {
  version: number;
  entries?: Iterable<unknown> | AsyncIterable<unknown>;
}

/** Characters gathered for one write. */
const CHUNK_LENGTH = 256 * 1024;
/** No node writes nearly as many entries, or as many bytes in one line. A file that has more is damaged. */
const MAX_ENTRIES = 10_000_000;
const MAX_LINE_BYTES = 64 * 1024 * 1024;
/** A larger file is first read without keeping its lines. Ten files of this size fit in a Raspberry Pi's heap of 256 MB. */
const MAX_UNCHECKED_BYTES = 8 * 1024 * 1024;
/** The bytes at the end of a file that are enough to hold its last line. */
const END_BYTES = 32;

const CUT_OFF = 'the file is cut off';

/** Large files are checked one at a time, so that only one overlong line is in memory. */
const checks = new Turns();

/** The file holds the old state or the new one whole, whenever the power fails. */
export async function writeState(file: string, state: State): Promise<void> {
  const draft = `${file}.draft`;
  await pipeline(chunksOf(state), createWriteStream(draft, { flush: true, mode: 0o600 }));
  await rename(draft, file);
}

/** A damaged file of any size is refused before it can fill the memory. */
export async function readState(file: string): Promise<Record<string, unknown>> {
  const { size } = await stat(file);
  const count = await readCount(file, size);
  if (size > MAX_UNCHECKED_BYTES) await checks.run(() => parseLines(file, count, () => {}));
  const lines: unknown[] = [];
  await parseLines(file, count, (line) => lines.push(line));
  const [head, entries] = [lines[0], lines.slice(1, -1)];
  if (!isRecord(head)) throw new SyntaxError(CUT_OFF);
  return head.entries ? { ...head, entries } : head;
}

/** The count of entries, from the last line. */
async function readCount(file: string, size: number): Promise<number> {
  const end = await text(createReadStream(file, { start: Math.max(0, size - END_BYTES) }));
  const count = Number(/\n(\d+)\s*$/.exec(end)?.[1] ?? Infinity);
  if (count > MAX_ENTRIES) throw new SyntaxError(CUT_OFF);
  return count;
}

/** Throws unless the file has a first line, `count` entries and a last line, which are all JSON. */
async function parseLines(file: string, count: number, take: (line: unknown) => void): Promise<void> {
  let left = count + 2;
  for await (const line of inSlices(linesOf(file))) {
    if (--left < 0) throw new SyntaxError('the file has more entries than it states');
    take(JSON.parse(line));
  }
  if (left) throw new SyntaxError(CUT_OFF);
}

/** An unfinished line is kept as bytes, which are outside the JavaScript heap. */
async function* linesOf(file: string): AsyncGenerator<string> {
  let unfinished: Buffer[] = [];
  let length = 0;
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    const end = chunk.lastIndexOf('\n');
    if (end >= 0) {
      yield* String(Buffer.concat([...unfinished, chunk.subarray(0, end)])).split('\n');
      [unfinished, length] = [[], 0];
    }
    unfinished.push(chunk.subarray(end + 1));
    length += chunk.length - (end + 1);
    if (length > MAX_LINE_BYTES) throw new SyntaxError('a line of the file is too long');
  }
  if (length) yield String(Buffer.concat(unfinished));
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
