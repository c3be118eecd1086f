// The manual points only to pages, sections and examples that exist.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { root } from '#support/node-red';
import { exampleNames } from '#support/pack';

const docs = readdirSync(join(root, 'docs')).filter((file) => file.endsWith('.md'));
const pages = ['README.md', ...docs.map((file) => join('docs', file))];
const read = (page) => readFileSync(join(root, page), 'utf8');

/** As GitHub makes them from the headings. */
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file and a section', () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      const works = existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return works ? [] : [`${page}: ${link}`];
    }),
  );
  assert.deepEqual(broken, []);
});

test('every example that a page names exists', () => {
  const missing = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/\s+/g, ' ')
        .matchAll(/(?<!\*)\*([A-Z][\w ]+) → ([^*]+)\*/g),
    ]
      .map(([, folder, name]) => `${folder}/${name}`)
      .filter((name) => !exampleNames.includes(name))
      .map((name) => `${page}: ${name}`),
  );
  assert.deepEqual(missing, []);
});
