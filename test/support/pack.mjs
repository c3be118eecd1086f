// What the pack holds, for the tests that go through all of it.
import { readdirSync } from 'node:fs';
import { join, sep } from 'node:path';
import { families } from '#nodes/families';
import { root } from './node-red.mjs';

export const declarations = Object.values(families).flatMap((family) => family.nodes);

export const exampleNames = readdirSync(join(root, 'examples'), { recursive: true })
  .filter((file) => file.endsWith('.json'))
  .map((file) => file.slice(0, -'.json'.length).replaceAll(sep, '/'))
  .sort();
