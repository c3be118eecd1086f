// A deployed example reaches nothing outside Node-RED until Start is pressed.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { example, root, startNodeRed } from '#support/node-red';
import { exampleNames } from '#support/pack';
import { until } from '#support/wait';

/** Longer than the interval of any monitor or health check in the examples. */
const WATCH_MS = 11_000;
const SIDEBAR_QUERIES = ['alarms', 'decisions', 'instances', 'parked', 'outbox'];

test('no example connects, listens or starts a program before Start', async (t) => {
  const red = await startNodeRed({
    execArgv: ['--require', join(root, 'test/support/no-network.cjs')],
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
  });
  t.after(() => red.stop());
  const attempts = () => [...new Set(red.log.match(/(?<=ATTEMPT ).*/g))];
  const ask = (path) => fetch(`${red.url}/headroom/nodes/${path}`);

  await red.deploy(exampleNames.flatMap(example), { bare: true });
  await sleep(WATCH_MS);
  for (const query of SIDEBAR_QUERIES) {
    for (const { id } of await (await ask(query)).json()) await (await ask(`${query}/${id}`)).text();
  }
  assert.deepEqual(attempts(), []);
  assert.doesNotMatch(red.log, /\[(error|warn)\] \[|Warning/);

  // The watch itself works: it sees an example that has been started.
  await red.send(example('Messaging/Read a stream').find(({ name }) => name === 'Start').id);
  await until(() => attempts().includes('connect localhost:5672'), attempts);
});
