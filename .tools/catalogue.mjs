// Every built node, with its look and its help: what the editor page and the reference are made from.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { families } from '#nodes/families';
import { shortName } from '#nodes/kit/describe';
import { root } from './project.mjs';

export const catalogue = Object.entries(families).flatMap(([family, { nodes, category, color }]) =>
  nodes.map(({ type, settings, labelledBy, input, outputs, icon = family, summary, help = [shortName(type)] }) => ({
    description: { type, settings, labelledBy, input, outputs, category, color, icon: `headroom-${icon}.svg` },
    summary,
    help: help.map((name) => readFileSync(join(root, 'nodes', family, `${name}.md`), 'utf8').trim()),
  })),
);
