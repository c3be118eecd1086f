// npm run bench [-- names and a folder of traces]: runs the benchmarks in test/bench, one after another.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { prepare, root } from './project.mjs';

const SUFFIX = '.bench.mjs';
const all = readdirSync(join(root, 'test/bench'))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));

const words = process.argv.slice(2);
const named = all.filter((name) => words.includes(name));
const folders = words.filter((word) => !all.includes(word)).map((word) => resolve(process.env.INIT_CWD ?? '.', word));
if (folders.length > 1 || folders.some((folder) => !statSync(folder, { throwIfNoEntry: false })?.isDirectory())) {
  console.error(`Give any of ${all.join(', ')}, and at most one folder of traces; got: ${words.join(' ')}`);
  process.exit(2);
}

prepare();
for (const name of named.length ? named : all) {
  console.log(`\n━━ ${name}\n`);
  const { status } = spawnSync(process.execPath, [join('test/bench', name + SUFFIX), ...folders], {
    cwd: root,
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
