import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from './project.mjs';

export const packageName = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).name;

/** An example flow, by its path under examples/ without the extension. */
export const example = (name) => JSON.parse(readFileSync(join(root, 'examples', `${name}.json`), 'utf8'));

/** Installs this checkout in a Node-RED user folder, as a link. */
export function linkPack(userDir) {
  const link = join(userDir, 'node_modules', packageName);
  mkdirSync(dirname(link), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(root, link, 'junction');
}
