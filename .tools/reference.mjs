// npm run docs: writes docs/nodes.md from the nodes' declarations and help.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { settingsTable, shortName } from '#nodes/kit/describe';
import { catalogue } from './catalogue.mjs';
import { root } from './project.mjs';

/** Node-RED's property lists and numbered outputs, as ordinary Markdown. */
function plain(help) {
  return help
    .replace(/^### (.*)$/gm, '**$1**')
    .replace(/^ *: \*?([^*(]+?)\*? \((.*?)\) : /gm, (_, name, type) => `- \`${name}\` (${type}): `)
    .replace(/^\d+\. .*(\n- .*)+/gm, (output) => output.replaceAll('\n- ', '\n   - '));
}

export function reference() {
  const firstUsers = new Map();
  const sections = catalogue.map(({ description: { type, settings }, summary, help }) => {
    const name = shortName(type);
    const parts = help.map((text) => {
      const first = firstUsers.get(text);
      if (!first) firstUsers.set(text, name);
      return first
        ? `See also [${first}](#${first}), whose messages and common behaviour this node shares.`
        : plain(text);
    });
    const table = Object.keys(settings).length ? [settingsTable(settings)] : [];
    return [`## ${name}`, summary, ...table, ...new Set(parts)].join('\n\n');
  });
  const contents = [...new Set(catalogue.map((node) => node.description.category))].map((category) => {
    const names = catalogue
      .filter((node) => node.description.category === category)
      .map((node) => shortName(node.description.type));
    return `- **${category}**: ${names.map((name) => `[${name}](#${name})`).join(', ')}`;
  });
  const head = [
    '# Node reference',
    '<!-- Written by `npm run docs` from nodes/. Edit the declarations and help files there. -->',
    'In flow JSON each type begins with `headroom-`. [Messages](messages.md) has the rules that every node follows.',
    contents.join('\n'),
  ];
  return `${[...head, ...sections].join('\n\n')}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(join(root, 'docs/nodes.md'), reference());
