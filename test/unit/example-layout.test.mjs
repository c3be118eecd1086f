import assert from 'node:assert/strict';
import { test } from 'node:test';
import { labelOf, overlapsIn, statusOf } from '#support/example-layout';
import { example } from '#support/node-red';
import { exampleNames } from '#support/pack';

const describe = ([node, other]) =>
  `${labelOf(node)} at ${node.x},${node.y} has a status up to x=${Math.round(statusOf(node).right)}, ` +
  `over ${labelOf(other)} at ${other.x},${other.y}`;

test('two nodes side by side are found to cover each other, and not when one is lower', () => {
  const decider = { type: 'headroom-decider', x: 100, y: 100, wires: [[]] };
  const allocator = { type: 'headroom-allocator', x: 260, y: 100, wires: [[]] };
  assert.deepEqual(overlapsIn([decider, allocator]), [[decider, allocator]]);
  assert.deepEqual(overlapsIn([decider, { ...allocator, y: 160 }]), []);
});

for (const name of exampleNames) {
  test(`no status covers another, or a node, in ${name}`, () => {
    assert.deepEqual(overlapsIn(example(name)).map(describe), []);
  });
}
