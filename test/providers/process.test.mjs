import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ProcessProvider } from '#src/fleet/providers/process';
import { fromPs } from '#src/fleet/providers/process-table';
import { dispose, listed, providerContract, signal } from '#support/contract';
import { scratchFolder } from '#support/install';
import { until } from '#support/wait';

const open = (options) => new ProcessProvider({ env: {}, http: true, allowance: 100, ...options });
const pidIn = (file) =>
  until(() =>
    Promise.resolve()
      .then(() => Number(readFileSync(file, 'utf8')))
      .catch(() => 0),
  );

// Processes and their pipes do not keep Node running.
const alive = setInterval(() => {}, 1000);
test.after(() => clearInterval(alive));

providerContract(
  'process',
  () => {
    const cwd = scratchFolder();
    return {
      open: (fleet) =>
        open({ owner: cwd + fleet, cwd, allowance: 200, command: 'echo $$ > $PORT; while :; do :; done' }),
      crash: async ({ url }) => process.kill(await pidIn(join(cwd, new URL(url).port)), 'SIGKILL'),
    };
  },
  { cpu: [0.1, 56] },
);

async function one(t, command, options) {
  const cwd = scratchFolder();
  const provider = open({ owner: cwd, cwd, command, ...options });
  t.after(() => dispose(provider));
  const lines = [];
  provider.onOutput((line) => lines.push(line));
  await provider.create(1, undefined, signal());
  return { provider, cwd, lines, id: 'process-1' };
}

test('short-lived children count, and the CPU of the start-up does not', async (t) => {
  const spin = (ms) => `"${process.execPath}" -e "for (const end = Date.now() + ${ms}; Date.now() < end; );"`;
  const busy = await one(t, `while :; do ${spin(50)}; done`);
  assert.ok((await busy.provider.measure([busy.id]))[0].cpu > 0);
  await dispose(busy.provider);

  const idle = await one(t, `${spin(700)}; echo $$ > started; sleep 60`);
  await pidIn(join(idle.cwd, 'started'));
  assert.ok((await idle.provider.measure([idle.id]))[0].cpu < 5);
});

test('a worker gets SIGTERM and time to finish; one that ignores it is killed', async (t) => {
  const script = `process.on('SIGTERM', () => setTimeout(() => { fs.writeFileSync('done', '1'); process.exit() }, 400));
    fs.writeFileSync('pid', String(process.pid)); setInterval(() => {}, 1000)`;
  const polite = await one(t, `sh -c '"$NODE" -e "$SCRIPT"; true'`, {
    http: false,
    env: { NODE: process.execPath, SCRIPT: script },
  });
  await pidIn(join(polite.cwd, 'pid'));
  await polite.provider.remove(polite.id, 20);
  assert.equal(readFileSync(join(polite.cwd, 'done'), 'utf8'), '1');

  const stubborn = await one(t, `trap '' TERM; echo $$ > pid; sleep 60`);
  const pid = await pidIn(join(stubborn.cwd, 'pid'));
  await stubborn.provider.remove(stubborn.id, 0.2);
  assert.throws(() => process.kill(pid, 0), /ESRCH/);
});

test('a crash is told with its last words, and without its secrets', async (t) => {
  const { provider } = await one(t, 'echo "Error: $TOKEN at amqp://me:hush@host" >&2; exit 3', {
    env: { TOKEN: 'swordfish' },
  });
  const { ended } = await until(async () => (await listed(provider)).find((instance) => instance.ended));
  assert.equal(ended, 'it exited with code 3: Error: $TOKEN at amqp://host');
  assert.deepEqual(await listed(provider), []);

  const lost = await one(t, 'true', { cwd: '/no/such/folder' });
  assert.match(
    (await until(async () => (await listed(lost.provider)).find((instance) => instance.ended))).ended,
    /no\/such\/folder/,
  );
});

test('a command that waits for its children ends when they have', async (t) => {
  const { provider } = await one(t, 'true & true & wait', { http: false });
  const { ended } = await until(async () => (await listed(provider)).find((instance) => instance.ended));
  assert.equal(ended, 'it exited with code 0');
});

test('output comes line by line, and of a flood only a few lines a second and the last', async (t) => {
  const { provider, lines, cwd } = await one(
    t,
    `printf 'caf\\303'; sleep 0.2; printf '\\251\\n'; echo "$DB $MODE" >&2; until [ -e go ]; do sleep 0.1; done; seq 3000000; printf end`,
    {
      env: { DB: 'swordfish', MODE: 'production' },
      secretNames: ['DB'],
    },
  );
  const started = performance.now();
  await until(() => lines.length === 2);
  writeFileSync(join(cwd, 'go'), '');
  await until(async () => (await listed(provider)).some(({ ended }) => ended));
  assert.deepEqual(
    lines.slice(0, 2).sort((a, b) => b.stream.localeCompare(a.stream)),
    [
      { id: 'process-1', stream: 'stdout', line: 'café' },
      { id: 'process-1', stream: 'stderr', line: '$DB production' },
    ],
  );
  assert.deepEqual(
    lines.slice(-2).map(({ line }) => line),
    ['3000000', 'end'],
  );
  assert.ok(lines.some(({ skipped }) => skipped));
  assert.ok(lines.length <= 230 + (20 * (performance.now() - started)) / 1000, `${lines.length} lines`);
});

test('ps, which systems without /proc use, lists this process with its parent', async () => {
  assert.equal((await fromPs()).find(({ pid }) => pid === process.pid).parent, process.ppid);
});
