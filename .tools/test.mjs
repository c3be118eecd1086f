// npm test [-- files]: installs what is missing, builds, and runs the tests one file at a time.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { prepare, root } from './project.mjs';
import { requirePrograms } from './programs.mjs';

prepare();
requirePrograms(['rabbitmq-server', 'chromium']);

const all = readdirSync(join(root, 'test'), { recursive: true })
  .filter((file) => file.endsWith('.test.mjs'))
  .map((file) => join('test', file));
const files = process.argv.length > 2 ? process.argv.slice(2) : all;
const flags = ['--test', '--test-concurrency=1', '--test-reporter=spec'];
process.exit(spawnSync(process.execPath, [...flags, ...files], { cwd: root, stdio: 'inherit' }).status ?? 1);
