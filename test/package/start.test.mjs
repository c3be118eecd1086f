// `npm start` on a fresh clone, as in a terminal.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { before, test } from 'node:test';
import { freshClone, shellEnvironment } from '#support/install';
import { startRabbit } from '#support/rabbitmq';
import { freePort, until } from '#support/wait';

let clone;
before(async () => (clone = await freshClone()));

async function start(t, env) {
  const child = spawn('npm', ['start'], {
    cwd: clone,
    env: { ...shellEnvironment, AMQP_URL: '', PORT: await freePort(), ...env },
    detached: true,
  });
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text));
  const closed = once(child, 'close');
  // A terminal sends Ctrl-C to the whole process group.
  const interrupt = () => (child.stdout.closed || process.kill(-child.pid, 'SIGINT')) && closed;
  t.after(interrupt);
  await until(
    () => log.includes('Started flows'),
    () => `Node-RED to start:\n${log}`,
    600,
  );

  const [, url] = log.match(/Headroom: open (http:\/\/127\.0\.0\.1:\d+)\//);
  const get = async (path) => (await fetch(url + path)).json();
  const flows = await get('/flows');
  /** The values drawn so far for the line of this name, in whichever chart has it. */
  const drawn = async (name) => {
    const runs = await Promise.all(
      (await get('/headroom/charts')).flatMap(({ id, runs }) =>
        runs.map((run) => get(`/headroom/charts/${id}/run?name=${run.name}`)),
      ),
    );
    return runs.flatMap((run) => run?.series ?? []).find((line) => line.name === name)?.values ?? [];
  };
  return { url, flows, drawn, interrupt, log: () => log };
}

const processesOf = (folder) =>
  execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(folder));

test('it installs, builds and runs both loops, and Ctrl-C leaves no process', async (t) => {
  const demo = await start(t);
  await until(async () => (await demo.drawn('ready')).includes(2), 'a scale-out', 120);
  await until(async () => new Set(await demo.drawn('prefetch')).size > 2, 'the prefetch to move', 60);
  assert.doesNotMatch(demo.log(), /\[(error|warn)\] \[/);
  assert.match(demo.log(), /User directory : .*\.demo\n/);

  const body = JSON.stringify([...demo.flows, { id: 'mine', type: 'tab', label: 'My own' }]);
  const headers = { 'content-type': 'application/json', 'node-red-deployment-type': 'nodes' };
  assert.ok((await fetch(`${demo.url}/flows`, { method: 'POST', headers, body })).ok);

  assert.notDeepEqual(processesOf(clone), []);
  await demo.interrupt();
  await until(
    () => processesOf(clone).length === 0,
    () => `these to end: ${processesOf(clone)}`,
  );
});

test('a second start keeps the edits, and uses RabbitMQ when AMQP_URL is set', async (t) => {
  const rabbit = await startRabbit();
  t.after(() => rabbit.stop());
  const demo = await start(t, { AMQP_URL: rabbit.url });
  assert.ok(demo.flows.some((node) => node.label === 'My own'));
  assert.doesNotMatch(demo.log(), /Installing dependencies/);
  // The chart still holds the first start's samples.
  const hasMessages = () => rabbit.ready('headroom.demo').catch(() => 0);
  await until(hasMessages, () => `the demo's queue:\n${demo.log()}`, 90);
  const last = (await demo.drawn('rate')).at(-1);
  await until(async () => (await demo.drawn('rate')).at(-1) !== last, 'a new sample', 90);
  await demo.interrupt();
});
