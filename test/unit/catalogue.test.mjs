// What the catalogue at flows.nodered.org reads of a pack, without running it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { root } from '#support/node-red';
import { declarations } from '#support/pack';

const read = (file) => readFileSync(join(root, file), 'utf8');

test('parsing the editor page finds every type, each with a literal name and category', () => {
  const found = [];
  const visit = (node) => {
    if (ts.isCallExpression(node) && node.expression.getText() === 'RED.nodes.registerType') {
      const [name, definition] = node.arguments;
      assert.ok(ts.isStringLiteral(name) && ts.isObjectLiteralExpression(definition));
      assert.match(definition.properties[0].getText(), /^category: "\w+"$/);
      assert.ok(definition.properties.every(ts.isPropertyAssignment), 'a spread stops the parser');
      for (const { name: key, initializer } of definition.properties) {
        if (['defaults', 'credentials'].includes(key.text)) assert.ok(ts.isObjectLiteralExpression(initializer));
      }
      found.push(name.text);
    }
    ts.forEachChild(node, visit);
  };
  for (const [, script] of read('dist/nodes/headroom.html').matchAll(
    /<script type="text\/javascript">(.*?)<\/script>/gs,
  )) {
    visit(ts.createSourceFile('page.js', script, ts.ScriptTarget.Latest, true));
  }
  assert.deepEqual(found.sort(), declarations.map(({ type }) => type).sort());
});

test('the manifest has what the scorecard asks for', () => {
  const manifest = JSON.parse(read('package.json'));
  assert.match(manifest.name, /^@[\w-]+\//);
  assert.ok(manifest.keywords.includes('node-red'));
  assert.ok(manifest.license && manifest.engines.node && manifest['node-red'].version);
});
