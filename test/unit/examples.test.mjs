import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { example, root } from '#support/node-red';
import { declarations, exampleNames } from '#support/pack';
import { reference } from '../../.tools/reference.mjs';

const all = exampleNames.flatMap(example);

test('every node is in an example', () => {
  const missing = declarations.map(({ type }) => type).filter((type) => !all.some((node) => node.type === type));
  assert.deepEqual(missing, []);
});

test('examples can be imported together: no id or port twice', () => {
  const ports = all.filter((node) => node.type === 'headroom-proxy').map((node) => Number(node.port));
  for (const values of [all.map((node) => node.id), ports]) {
    assert.deepEqual(
      values.filter((value, at) => values.indexOf(value) !== at),
      [],
    );
  }
});

test('no two examples share a queue, and only those that need RabbitMQ name one', () => {
  const queuesOf = (name) => [...new Set(example(name).flatMap(({ queue, routingKey }) => queue || routingKey || []))];
  const queues = exampleNames.flatMap(queuesOf);
  assert.deepEqual(
    queues.filter((queue, at) => queues.indexOf(queue) !== at),
    [],
  );
  const usesRabbit = ({ type, mode = 'amqp' }) => type === 'headroom-broker' && mode === 'amqp';
  const withoutExchange = exampleNames.filter((name) => !example(name).some(({ exchange }) => exchange));
  assert.deepEqual(withoutExchange.filter((name) => example(name).some(usesRabbit)).sort(), [
    'Messaging/Publish through outages',
    'Messaging/Read a stream',
    'Scaling/Queue workers',
  ]);
});

test('no example starts a fleet, a consumer, a proxy or an inject before its button is pressed', () => {
  const eager = all.filter((node) => {
    if (node.type === 'inject') return node.once || node.repeat || node.crontab;
    return ['headroom-fleet', 'headroom-consumer', 'headroom-proxy'].includes(node.type) && node.autoStart !== false;
  });
  assert.deepEqual(eager, []);
});

test('every example has a comment, and its nodes sit in groups', () => {
  for (const name of exampleNames) {
    const flow = example(name);
    assert.ok(
      flow.some((node) => node.type === 'comment' && node.info),
      `${name} says what to expect`,
    );
    assert.deepEqual(
      flow.filter((node) => node.wires && node.type !== 'comment' && !node.g),
      [],
    );
  }
});

test('the node reference is up to date (npm run docs)', () => {
  assert.ok(readFileSync(join(root, 'docs/nodes.md'), 'utf8') === reference());
});
