// npm run suite -- NAME…: runs tests that need more than `npm test` does. Each file in suites/ installs what it needs.
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { prepare, root } from './project.mjs';

const suites = new Map();
for (const file of readdirSync(join(root, '.tools/suites'))) {
  suites.set(basename(file, '.mjs'), await import(`./suites/${file}`));
}

const words = process.argv.slice(2);
const names = words.includes('all') ? [...suites.keys()] : words;
if (!names.length || names.some((name) => !suites.has(name))) {
  console.error('Give "all", or any of:');
  for (const [name, { summary }] of suites) console.error(`  ${name.padEnd(14)} ${summary}`);
  process.exit(2);
}

prepare();
for (const name of names) {
  console.log(`\n━━ ${name}\n`);
  const started = performance.now();
  await suites.get(name).run();
  console.log(`\n━━ ${name} took ${Math.round((performance.now() - started) / 1000)} s`);
}
