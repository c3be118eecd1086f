import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { numbers } from '#support/amqp';
import { publishingLocally } from '#support/disk';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

test('a full disk refuses new messages, still lets the queue be emptied, and is used again', async (t) => {
  const folder = scratchFolder();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', folder]);
  t.after(() => execFileSync('umount', ['--lazy', folder]));
  const red = await startNodeRed();
  t.after(() => red.stop());
  const fill = () => assert.throws(() => writeFileSync(join(folder, 'other'), Buffer.alloc(2 ** 23)), /ENOSPC/);
  const publish = async () => {
    await red.send('publisher', ...numbers(20_000).map((number) => ({ payload: String(number).padEnd(300) })));
    await until(() => red.received('confirmed').length + red.received('catch').length === 20_000);
    assert.ok(red.errors().length && red.errors().every((text) => text.startsWith('Free disk space')));
    red.received('catch').length = 0;
    return red
      .received('confirmed')
      .splice(0)
      .map(({ payload }) => payload);
  };

  fill();
  await red.deploy([
    ...publishingLocally({ routingKey: 'full' }, { folder }),
    {
      id: 'consumer',
      type: 'headroom-consumer',
      broker: 'broker',
      queue: 'full',
      prefetch: 100,
      autoStart: false,
      wires: [['got', 'ack'], []],
    },
    { id: 'ack', type: 'headroom-ack', wires: [] },
  ]);
  assert.equal((await red.status('publisher', /^Free disk space/)).fill, 'red');
  rmSync(join(folder, 'other'));
  await red.status('publisher', /^0 confirmed/);

  for (let round = 0; round < 2; round++) {
    const kept = await publish();
    assert.ok(kept.length > 3000, `${kept.length} kept`);
    fill();
    await red.send('consumer', { payload: 'start' });
    assert.deepEqual(
      (await red.take('got', kept.length)).map(({ payload }) => payload),
      kept,
    );
    await red.send('consumer', { payload: 'stop' });
    await until(async () => (await (await fetch(`${red.url}/headroom/nodes/outbox/publisher`)).json()).count === 0);
  }
});

test('of two containers whose processes have the same id, the second is refused until the first is killed', async (t) => {
  const folder = scratchFolder();
  const program = `const store = require(process.argv[1]).storeIn(process.argv[2]);
    store.use({ stateChanged: () => console.log(process.pid, store.fault ?? 'open') });
    process.stdin.on('end', () => process.exit()).resume();`;
  const start = () => {
    const node = [process.execPath, '-e', program, join(root, 'dist/src/disk/store.js'), folder];
    const child = spawn('unshare', ['--pid', '--fork', '--kill-child', '--mount-proc', '--net', ...node]);
    let log = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text));
    t.after(() => child.kill('SIGKILL'));
    return {
      child,
      says: (pattern) =>
        until(
          () => pattern.test(log),
          () => `${pattern} in ${log}`,
        ),
    };
  };
  const first = start();
  await first.says(/^1 open\n$/);
  const second = start();
  await second.says(/^1 Stop the other Node-RED.*\n$/);
  first.child.kill('SIGKILL');
  await once(first.child, 'close');
  await second.says(/\n1 open\n$/);
});
