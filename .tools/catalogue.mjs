// Every built node in the palette's order, with its look and its help. The editor page and the reference are made from it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { families } from '#nodes/families';
import { shortName } from '#nodes/kit/describe';
import { palette } from '#nodes/palette';
import { root } from './project.mjs';

function entryOf(name, category, keywords) {
  const isNamed = ({ type }) => shortName(type) === name;
  const [family, { nodes, color }] = Object.entries(families).find(([, { nodes }]) => nodes.some(isNamed));
  const { type, settings, labelledBy, input, outputs, icon = family, summary, help = [name] } = nodes.find(isNamed);
  const look = { category, keywords, color, icon: `headroom-${icon}.svg` };
  return {
    description: { type, settings, labelledBy, input, outputs, ...look },
    summary,
    help: help.map((file) => readFileSync(join(root, 'nodes', family, `${file}.md`), 'utf8').trim()),
  };
}

export const catalogue = Object.entries(palette).flatMap(([category, nodes]) =>
  Object.entries(nodes).map(([name, keywords]) => entryOf(name, category, keywords)),
);
