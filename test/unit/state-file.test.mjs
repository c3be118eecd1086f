import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { appendFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { readState, writeState } from '#src/runtime/state-file';
import { scratchFolder } from '#support/install';
import { root } from '#support/node-red';

const HEAD = '{"version":1,"entries":[]}\n';

test('large files with damage in the middle are refused together, in a heap that is smaller than any of them', async () => {
  const folder = scratchFolder();
  const files = ['late', 'zeros', 'more zeros'].map((name) => join(folder, name));
  writeFileSync(files[0], `${HEAD}${`"${'x'.repeat(100_000)}"\n`.repeat(600)}damage\n601\n`);
  for (const file of files.slice(1)) {
    writeFileSync(file, HEAD);
    truncateSync(file, 2 ** 30);
    appendFileSync(file, '\n1\n');
  }
  const script = `
    const { readState } = await import('#src/runtime/state-file');
    const results = await Promise.allSettled(process.argv.slice(1).map(readState));
    console.log(results.map(({ reason }) => reason?.name).join());`;
  const options = ['--max-old-space-size=40', '--input-type=module', '--eval', script];
  const { stdout } = await promisify(execFile)(process.execPath, [...options, ...files], { cwd: root });
  assert.equal(stdout.trim(), 'SyntaxError,SyntaxError,SyntaxError');
});

test('a large state is read whole, also where a character lies across two chunks of the file', async () => {
  const file = join(scratchFolder(), 'state');
  const state = { version: 1, entries: Array.from({ length: 100 }, (_, index) => '€'.repeat(700 * index)) };
  await writeState(file, state);
  assert.deepEqual(await readState(file), state);
});
