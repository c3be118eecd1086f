import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, parse, win32 } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { checkSize } from './limits';

/** Keeps a file that a user has picked, and returns its path. A digest in the name keeps it from replacing another. */
export async function keepTrace(folder: string, name: string, content: AsyncIterable<Buffer>): Promise<string> {
  await mkdir(folder, { recursive: true });
  const draft = join(folder, `${randomUUID()}.draft`);
  const digest = createHash('sha256');
  async function* checked(): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const chunk of content) {
      checkSize((bytes += chunk.length));
      digest.update(chunk);
      yield chunk;
    }
  }
  try {
    await pipeline(checked, createWriteStream(draft));
    const baseName = parse(name)
      .name.replace(/[^\p{L}\d]+/gu, '-')
      .slice(0, 60);
    const file = join(folder, `${baseName}-${digest.digest('hex').slice(0, 8)}.csv`);
    await rename(draft, file);
    return file;
  } finally {
    await rm(draft, { force: true });
  }
}

/** The name of a trace's file, without its folder and without the digest that `keepTrace` has added. */
export function fileNameOf(path: string): string {
  const name = win32.basename(path);
  return /headroom[/\\]traces[/\\]/.test(path) ? name.replace(/-[\da-f]{8}\.csv$/, '.csv') : name;
}
