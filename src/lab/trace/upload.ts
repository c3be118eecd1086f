import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { checkSize } from './limits';

/** Keeps a file that a user has picked, and returns its path. The name bears a digest, so no other trace is overwritten. */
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
    const stem = parse(name)
      .name.replace(/[^\p{L}\d]+/gu, '-')
      .slice(0, 60);
    const file = join(folder, `${stem}-${digest.digest('hex').slice(0, 8)}.csv`);
    await rename(draft, file);
    return file;
  } finally {
    await rm(draft, { force: true });
  }
}
